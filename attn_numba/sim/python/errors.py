"""Why a kernel cannot be turned into a program. Each of these becomes a finding with its line."""

from attn_numba.sim.report import Kind, Line


class KernelError(Exception):
    """A fault in a kernel's source. The innermost expression that it passes through fills in the line."""

    kind: Kind

    def __init__(self, message: str, line: Line | None = None) -> None:
        super().__init__(message)
        self.message, self.line = message, line


class RefusedError(KernelError):
    """Numba would not compile this."""

    kind: Kind = "compile-error"


class UnsupportedError(KernelError):
    """Numba may compile this, but the simulator has no model of it."""

    kind: Kind = "unsupported"

    @classmethod
    def of(cls, what: str, instead: str) -> "UnsupportedError":
        """`instead` says what to write in its place."""
        return cls(f"The simulator has no model of {what}, so it cannot run this kernel. {instead}.")
