"""Seeded random kernels: arithmetic, casts, control flow, device functions and shuffles.

Each has one right answer, to the bit. Integers are narrowed before an int64 could overflow, floats are clamped before
they become integers, and no product of floats is added to anything, which a compiler could fuse.
"""

import random
import textwrap

import numpy as np

from tests.sim.python.cells import run_cell

GRID, BLOCK = 2, 64
INTS, FLOATS = ("a", "b", "c", "d"), ("x", "y")
NARROW = ("int8", "uint8", "int16", "uint16", "int32", "int32", "uint32", "uint32")
SHUFFLES = ("shfl_sync", "shfl_up_sync", "shfl_down_sync", "shfl_xor_sync")


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0
        self.helper = False

    def pick(self, *choices):
        """One of the choices, called if it is a function."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def small(self, depth):
        """An integer that fits in 32 bits, and is no uint64."""
        if depth <= 0:
            return self.pick(*INTS, *INTS, "t", "cuda.laneid", lambda: str(self.random.randint(-9, 40)))
        return f"{self.pick(*NARROW)}({self.wide(depth - 1)})"

    def wide(self, depth):
        def small():
            return self.small(self.random.randint(0, depth))

        return self.pick(
            lambda: f"{small()} {self.pick('+', '-', '*', '&', '|', '^')} {small()}",
            lambda: f"({small()} {self.pick('+', '-')} {small()}) {self.pick('//', '%')} {small()}",
            lambda: f"({small()} {self.pick('-', '*')} {small()}) >> ({small()} & 63)",
            lambda: f"{small()} << ({small()} & 15)",
            lambda: f"{self.pick('-', '~')}({self.pick('uint8', 'uint32', 'int64')}({small()})) >> 20",
            lambda: f"{self.pick('min', 'max')}({small()}, {small()})",
            lambda: f"abs(int64({small()})) + int8({small()}) ** {self.pick(2, 3)}",
            lambda: f"cuda.{self.pick('popc', 'clz', 'ffs', 'brev')}(uint32({small()}))",
            lambda: f"{small()} if {self.condition(depth - 1)} else {small()}",
            lambda: f"{small()} {self.pick('and', 'or')} {small()}",
            lambda: f"({self.condition(depth - 1)}) + {small()}",
            lambda: f"{self.pick('int', 'round', 'int32')}({self.clamped(depth)} * 1024)",
            lambda: f"helper({small()}, {small()}, x)" if self.helper else small(),
        )

    def real(self, depth):
        if depth <= 0:
            return self.pick(*FLOATS, *FLOATS, "0.1", "float32(0.3)")

        def real():
            return self.real(self.random.randint(0, depth - 1))

        return self.pick(
            lambda: f"({real()} {self.pick('+', '-')} {real()})",
            lambda: f"({real()} * {real()} / (abs(x) + float32(3)))",
            lambda: f"({real()} + {self.pick('int8', 'int16', 'int32')}({self.small(0)} % 100))",
            lambda: f"({self.small(0)} / 7)",
            lambda: f"math.{self.pick('sqrt', 'floor', 'ceil')}(abs({real()}))",
            lambda: f"{self.pick('float32', 'float64')}({self.pick(real, lambda: self.small(depth - 1))})",
            lambda: f"({real()} if {self.condition(depth - 1)} else {real()})",
        )

    def clamped(self, depth):
        return f"min(max({self.real(depth)}, float32(-999)), float32(999))"

    def condition(self, depth):
        def compare():
            return self.pick("<", "<=", ">", ">=", "==", "!=")

        simple = (
            lambda: f"{self.small(depth)} {compare()} {self.small(0)}",
            lambda: f"{self.small(0)} - {self.small(0)} {compare()} {self.small(0)}",
            lambda: f"{self.real(depth)} {self.pick('<', '>')} {self.real(0)}",
            lambda: f"{self.pick(*INTS, 't')} & {self.pick(1, 2, 4)} == 0",
            lambda: f"{self.small(0)} {compare()} t {compare()} {self.small(0)}",
        )
        if depth > 0 and self.random.random() < 0.3:
            return f"(not {self.pick(*simple)} {self.pick('and', 'or')} {self.condition(depth - 1)})"
        return self.pick(*simple)

    def block(self, length, depth, converged, in_loop=False):
        return "\n".join(self.statement(depth, converged, in_loop) for _ in range(length))

    def nested(self, depth, converged=False, in_loop=False):
        return textwrap.indent(self.block(self.random.randint(1, 3), depth - 1, converged, in_loop), "    ")

    def statement(self, depth, converged, in_loop):
        """`converged` says that all lanes of a warp are here together, as a shuffle needs."""
        a, b = self.random.sample(INTS, 2)
        choices = [
            lambda: f"{a} = {self.small(2)}",
            lambda: f"{a} = int32({a} + {self.small(2)})",
            lambda: f"{a}, {b} = {b}, {self.small(1)}",
            lambda: f"{self.pick(*FLOATS)} = {self.clamped(2)}",
        ]
        if in_loop:
            choices.append(lambda: f"if {self.condition(0)}:\n    {self.pick('break', 'continue')}")
        if converged:
            choices += [
                lambda: (
                    f"{a} = cuda.{self.pick(*SHUFFLES)}(-1, {self.pick('int32', 'int64')}({b}), {self.small(0)} & 31)"
                ),
                lambda: f"x = cuda.{self.pick(*SHUFFLES)}(0xFFFFFFFF, y, {self.random.randint(0, 31)})",
                lambda: f"{a} = int32({a} ^ cuda.{self.pick('ballot', 'any', 'all')}_sync(-1, {self.condition(0)}))",
            ]
        if depth > 0:
            choices += [lambda: self.branch(depth, in_loop), lambda: self.loop(depth, converged)] * 2
        return self.pick(*choices)

    def branch(self, depth, in_loop):
        text = f"if {self.condition(1)}:\n{self.nested(depth, in_loop=in_loop)}"
        return text + self.pick("", lambda: f"\nelse:\n{self.nested(depth, in_loop=in_loop)}")

    def loop(self, depth, converged):
        self.loops += 1
        n, bound = f"n{self.loops}", f"({self.small(0)} & 3)"
        widened = "a, b, c, d = int64(a), int64(b), int64(c), int64(d)"  # or Numba may make floats of their products
        if converged and self.random.random() < 0.4:
            return f"{widened}\nfor {n} in range(cuda.blockIdx.x + 2):\n{self.nested(depth, converged=True)}"
        header = self.pick(
            f"for {n} in range({bound}):",
            f"for {n} in range(5, int32({bound}), -2):",
            f"for {n} in (3, 1, 4):",
            f"{n} = 0\nwhile {n} < {bound}:\n    {n} += 1",
        )
        return f"{widened}\n{header}\n    d = int32(d + int32({n}))\n{self.nested(depth, in_loop=True)}"


def _stores(stage):
    groups = ("ints", INTS), ("reals", FLOATS)
    return "\n".join(f"{array}[t, {stage}, {n}] = {name}" for array, names in groups for n, name in enumerate(names))


def source(seed):
    writer = Writer(seed)
    helper = f"{writer.block(2, 1, False)}\nif {writer.condition(0)}:\n    return {writer.small(1)}\n"
    helper += f"return {writer.small(1)}"
    writer.helper = True
    body = "\n".join(f"{writer.block(2, 2, True)}\n{_stores(stage)}" for stage in range(3))
    return (
        "@cuda.jit(device=True)\ndef helper(a, b, x):\n    c, d, t, y = b, a, cuda.threadIdx.x, x\n"
        f"{textwrap.indent(helper, '    ')}\n\n"
        "@cuda.jit\ndef kernel(signed, unsigned, given, ints, reals):\n    t = cuda.grid(1)\n"
        "    a, b, c, d = signed[t], unsigned[t], int8(signed[t] >> 8), uint16(unsigned[t] >> 8)\n"
        f"    x, y = given[t, 0], given[t, 1]\n{textwrap.indent(body, '    ')}\n"
    )


def kernel_and_arguments(seed):
    """The last two arguments are the outputs: every variable of every thread, after each of three stages."""
    rng, threads = np.random.default_rng(seed), GRID * BLOCK
    words = rng.integers(0, 2**32, (2, threads), np.uint32) >> rng.integers(0, 32, (2, threads), np.uint32)
    signed = words[0].view(np.int32) * rng.choice(np.int32([-1, 1]), threads)
    given = (rng.standard_normal((threads, 2)) * 10).astype(np.float32)
    outputs = np.zeros((threads, 3, len(INTS)), np.int64), np.zeros((threads, 3, len(FLOATS)), np.float64)
    return run_cell(source(seed))["kernel"], (signed, words[1].copy(), given, *outputs)
