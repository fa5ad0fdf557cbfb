"""Under each cell, draw the findings of its launches that its own output left out."""

import re
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from attn_numba.sim import Finding, Report
    from attn_numba.viz._render.markup import Display


def picture(findings: Iterable["Finding"]) -> "Display":
    from attn_numba import sim, viz

    return viz.findings(sim.Report(list(findings)))


class Reminder:
    """A finding counts as seen once its message is in the cell's output, however it got there."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells = 1  # running now: the one that imports the package, and a magic such as %%capture runs another
        self._streams = sys.stdout, sys.stderr
        self._bugs: dict[Hashable, list[Finding]] = {}  # a loop of launches finds one bug many times
        self._output: list[str] = []  # since the first finding
        self._taps = ExitStack()

    def begin_cell(self, _info: object) -> None:
        self._cells += 1
        self._streams = sys.stdout, sys.stderr  # now, since what the cell itself redirects is not seen

    def note(self, report: "Report") -> None:
        if report.findings and not self._bugs:
            self._tap_output()
        for finding in report.findings:
            bug = finding.kind, finding.file, finding.line, re.sub(r"-?\d[\d,]*", "", finding.message)
            self._bugs.setdefault(bug, []).append(finding)
        if not self._cells:  # a widget's callback, or a thread that outlived its cell
            self._remind()

    def end_cell(self, result: Any) -> None:
        self._cells = max(0, self._cells - 1)  # an empty cell ends without having begun
        if self._bugs and result and result.error_in_exec:
            self._output += traceback.format_exception_only(result.error_in_exec)
        self._remind()

    def _remind(self) -> None:
        from IPython.display import display

        self._taps.close()
        bugs, output = list(self._bugs.values()), "".join(self._output)
        self._bugs, self._output = {}, []
        if unseen := _left_out(bugs, output):
            display(picture(unseen))

    def _tap_output(self) -> None:
        for stream in self._streams:
            self._tap(stream, "write", lambda args, _: args[0])
        self._tap(self._shell.display_formatter, "format", lambda _, formats: formats[0].get("text/plain", ""))

    def _tap(self, owner: Any, name: str, text_of: Callable[[Any, Any], str]) -> None:
        """Keep the text that passes through a method. `text_of` gets its arguments and its result."""
        method = getattr(owner, name)

        def tapped(*args: Any, **options: Any) -> Any:
            result = method(*args, **options)
            self._output.append(str(text_of(args, result)))
            return result

        def restore() -> None:
            if getattr(owner, name) is tapped:  # IPython taps the streams too, and has then put back its own
                setattr(owner, name, method)

        setattr(owner, name, tapped)
        self._taps.callback(restore)


def _left_out(bugs: list[list["Finding"]], output: str) -> list["Finding"]:
    """One finding for each bug that the output does not tell of."""
    words = _squeezed(output)
    messages = [{_squeezed(finding.message) for finding in bug} for bug in bugs]
    sharing = Counter(message for bug in messages for message in bug)

    def is_told(message: str, line: int) -> bool:
        """Two kernels can earn the same message. Then it must be there twice, or else with this one's line."""
        times = words.count(message)
        return times >= sharing[message] or bool(times and re.search(rf"(?::|line=|▶ ){line}\b", output))

    return [
        first
        for (first, *_), own in zip(bugs, messages, strict=True)
        if not any(is_told(message, first.line) for message in own)
    ]


def _squeezed(text: str) -> str:
    """Letters and digits only, so that it matters neither how a message was quoted nor where it was wrapped."""
    return re.sub(r"\\n|\W", "", text)
