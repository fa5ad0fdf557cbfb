"""The line of CUDA C++ that a compiler stopped at."""

from pathlib import Path

from attn_numba.course.harness.attribution import explain
from attn_numba.sim import Finding, Report
from attn_numba.toolchain import CompileError
from attn_numba.viz._pictures.diagnosis import findings
from attn_numba.viz._render import markup
from attn_numba.viz._render.listing import Source
from attn_numba.viz._render.markup import Display


def compile_error(error: CompileError) -> Display | None:
    """The first error, since the rest often follow from it. None if the compiler named no line."""
    first = explain(error, Path())[0]
    if not first.line:
        return None
    message = first.message.partition("\n")[0]
    if message == 'expected a ";"':
        message += ". The compiler notices only at the next word, so look at the end of the line before this one too."
    drawn = findings(Report([Finding("compile-error", first.file, first.line, message)]))
    output = markup.preformatted(error.output.strip().replace(first.file, Source(first.file).title))
    return Display(drawn.html + markup.folded("All that the compiler said", output).html, drawn.text)
