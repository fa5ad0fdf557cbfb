"""Make ordinary Numba host code run on the simulator: `kernel[grid, block](...)`, `cuda.to_device`, `copy_to_host`."""

import linecache
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from numba import config, cuda

from attn_numba.announcements import announce
from attn_numba.sim.report import Report
from attn_numba.sim.runtime.host.patches import patch
from attn_numba.sim.runtime.host.redirection import lock, redirections
from attn_numba.sim.runtime.simulator import KernelFault, Simulator

_patches = ExitStack()  # Numba is patched once, for as long as there is any redirection
_installed = ExitStack()


def install(*, checks: bool = True, gpu: str = "H100", force: bool = False) -> None:
    """From now on, run Numba's launches on the simulator if this machine has no GPU.

    `force=True` does so even with one. A finding is raised as an exception, and advice is printed once. `checks` and
    `gpu` are those of `sim.launch`.
    """
    with lock:
        if not all(isinstance(simulator, _Advising) for _, simulator in redirections):
            return  # whoever opened a block, such as the checker, is waiting for these launches
        _installed.close()
        if force or config.ENABLE_CUDASIM or not cuda.is_available():  # Numba's own simulator claims to be a GPU
            _installed.enter_context(redirected(_Advising(checks, gpu)))


def intercepted(checks: bool = True, gpu: str = "H100") -> AbstractContextManager[Simulator]:
    """Run Numba's launches on the simulator inside a `with` block. The simulator's `reports` has one for each."""
    return redirected(Simulator(checks, gpu))


@contextmanager
def redirected(simulator: Simulator) -> Iterator[Simulator]:
    """Blocks may overlap in any order, in any threads."""
    entry = threading.get_ident(), simulator
    with lock:
        if not redirections:
            patch(_patches)
        redirections.append(entry)
    try:
        yield simulator
    finally:
        with lock:
            redirections.remove(entry)
            if not redirections:
                _patches.close()


class _Advising(Simulator):
    """Nobody will read its reports, so it keeps none. A notebook shows their findings, or else advice is printed."""

    def __init__(self, checks: bool, gpu: str) -> None:
        super().__init__(checks, gpu)
        self._given: set[str] = set()

    def conclude(self, report: Report) -> None:
        announced = announce(report)
        try:
            super().conclude(report)
        except KernelFault as fault:
            if not announced and (quoted := _quoted(report)):
                fault.add_note(quoted)
            raise
        finally:
            self.reports.clear()
        for finding in () if announced else report.findings:
            if (text := str(finding)) not in self._given:
                self._given.add(text)
                print(text, file=sys.stderr)


def _quoted(report: Report) -> str:
    """The lines of source that the faults name, which a traceback would not show."""
    places = sorted({(site.file, site.line) for one in report.findings if not one.advice for site in one.sites})
    lines = [(line, linecache.getline(file, line).strip()) for file, line in places]
    return "\n".join(f"{line:>5} | {text}" for line, text in lines if text)
