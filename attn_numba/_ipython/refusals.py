"""An error that the package raises on purpose is shown as the learner's line and its message. It still stops the cell.

Any other error keeps its traceback, since it may be a bug in the package.
"""

import dis
import linecache
import sys
import traceback
from itertools import takewhile
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

from attn_numba._ipython.unseen import picture

_REFUSALS = (ValueError, TypeError, LookupError, AttributeError, RuntimeError, MemoryError, OSError)
_RED, _FAINT, _PLAIN = "\x1b[31m", "\x1b[90m", "\x1b[0m"


def shorten(shell: Any) -> None:
    """IPython has room for one handler, and Colab has filled it."""
    earlier_types, earlier_handler = shell.custom_exceptions, shell.CustomTB

    def handle(shell: Any, kind: type, error: Any, trace: TracebackType, tb_offset: int | None = None) -> None:
        if _is_refusal(error, trace):
            lines = [*_learners_lines(shell, trace), f"{_RED}{kind.__name__}{_PLAIN}: {_explain(error)}"]
            error._render_traceback_ = lambda: [*lines, f"{_FAINT}%tb shows the whole traceback.{_PLAIN}"]
            shell.showtraceback((kind, error, trace))
            del error._render_traceback_
        elif isinstance(error, earlier_types):
            earlier_handler(kind, error, trace, tb_offset)
        else:
            shell.showtraceback(running_compiled_code=True)

    shell.set_custom_exc((Exception, *earlier_types), handle)


def _is_refusal(error: BaseException, trace: TracebackType) -> bool:
    """Whether it comes from a `raise` of ours. NumPy's ValueError or Python's TypeError in our code is an accident."""
    if type(error).__module__.startswith("attn_numba."):
        from attn_numba.sim.device import KernelFault
        from attn_numba.toolchain import CompileError

        if isinstance(error, KernelFault | CompileError):
            return True
    while trace.tb_next:
        trace = trace.tb_next
    instruction = dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]]
    is_ours = _package_of(trace.tb_frame) == "attn_numba" and instruction == "RAISE_VARARGS"
    return is_ours and isinstance(error, _REFUSALS)


def _package_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


def _learners_lines(shell: Any, trace: TracebackType) -> list[str]:
    """The calls that led into the package, outermost first."""
    frames = zip(traceback.walk_tb(trace), traceback.extract_tb(trace), strict=True)
    lines: list[str] = []
    for (frame, first), call in takewhile(lambda one: _package_of(one[0][0]) != "attn_numba", frames):
        if not call.line or _package_of(frame) in ("IPython", *sys.stdlib_module_names):
            continue
        place = "a cell" if frame.f_globals is shell.user_global_ns else Path(call.filename).name
        lines.append("In this cell:" if not lines and call.name == "<module>" else f"In {call.name}(), in {place}:")
        for number in range(first, (call.end_lineno or first) + 1):
            mark = f"{_RED}▶{_PLAIN}" if number == first else " "
            lines.append(f"{mark}{number:4}  {linecache.getline(call.filename, number).rstrip()}")
        lines.append("")
    return lines


def _explain(error: BaseException) -> str:
    """The error's message. A fault in a kernel is drawn instead, among the kernel's lines."""
    from IPython.display import display

    from attn_numba.sim.device import KernelFault
    from attn_numba.toolchain import CompileError

    if isinstance(error, KernelFault):
        faults = [one for one in error.report.findings if not one.advice]
        if error.report.refused or not all(one.line for one in faults):  # no line of the kernel is to blame
            return "\n".join(one.message for one in faults)
        display(picture(error.report.findings))
        places = "; ".join(f"{one.kind.replace('-', ' ')}, at line {one.line}" for one in faults)
        return f"the simulator stopped at what is shown above ({places})."
    if isinstance(error, CompileError):
        from attn_numba.viz._pictures.compile_errors import compile_error

        if drawn := compile_error(error):
            display(drawn)
            return "the C++ does not compile, as shown above."
    return str(error.args[0] if isinstance(error, KeyError) else error)  # a KeyError puts its message in quotes
