"""Addresses, and copies that run in the background (`cp.async`, compute capability 8.0 and up).

Instructions take addresses and not arrays: 64 bits in global memory and 32 in shared memory, both counting bytes.
"""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

from attn_numba.kernels.ptx.instruction import F32, U32, U64, Address, instruction

FourFloats: TypeAlias = tuple[F32, F32, F32, F32]


@instruction("cvta.to.global.u64 $result, $array;", pure=True)
def global_address(array: Address) -> U64:
    """Where an array in global memory begins."""


@instruction("{ .reg .u64 wide; cvta.to.shared.u64 wide, $array; cvt.u32.u64 $result, wide; }", pure=True)
def shared_address(array: Address) -> U32:
    """Where an array in shared memory begins."""


@instruction("{ .reg .pred go; setp.ne.b32 go, $wanted, 0; @go st.global.b32 [$target], $word; }")
def store_word(target: U64, word: U32, wanted: U32) -> None:
    """Write 4 bytes to global memory, if `wanted`."""


@instruction("{ .reg .pred go; setp.ne.b32 go, $wanted, 0; @go st.global.v2.b32 [$target], $words; }")
def store_words(target: U64, words: tuple[U32, U32], wanted: U32) -> None:
    """Write 8 bytes to global memory in one access, if `wanted`. An `if` around the call would cost a branch."""


@instruction("{ .reg .pred go; setp.ne.b32 go, $wanted, 0; mov.b32 $result, 0; @go ld.global.b32 $result, [$source]; }")
def load_word(source: U64, wanted: U32) -> U32:
    """Read 4 bytes from global memory if `wanted`, and otherwise give 0."""


@instruction("ld.global.f32 $result, [$source];")
def load_float(source: U64) -> F32:
    """Read a float32 from global memory."""


@instruction("ld.global.v4.f32 $result, [$source];")
def load_floats(source: U64) -> FourFloats:
    """Read four float32 from global memory in one access."""


@instruction("st.global.v4.f32 [$target], $values;")
def store_floats(target: U64, values: FourFloats) -> None:
    """Write four float32 to global memory in one access."""


@instruction("ld.shared.v2.f32 $result, [$source];")
def load_shared_pair(source: U32) -> tuple[F32, F32]:
    """Read two float32 from shared memory in one access."""


@instruction("ld.shared.v4.f32 $result, [$source];")
def load_shared_floats(source: U32) -> FourFloats:
    """Read four float32 from shared memory in one access."""


@instruction("st.shared.v2.f32 [$target], $values;")
def store_shared_pair(target: U32, values: tuple[F32, F32]) -> None:
    """Write two float32 to shared memory in one access."""


@instruction("st.shared.b32 [$target], $word;")
def store_shared_word(target: U32, word: U32) -> None:
    """Write 4 bytes to shared memory."""


@instruction("st.shared.v4.f32 [$target], $values;")
def store_shared_floats(target: U32, values: FourFloats) -> None:
    """Write four float32 to shared memory in one access."""


@instruction("cp.async.cg.shared.global [$target], [$source], 16, $source_bytes;")
def cp_async(target: U32, source: U64, source_bytes: U32) -> None:
    """Start to copy 16 bytes from global to shared memory. Only `source_bytes` are read; the rest become zeros."""


@instruction("cp.async.commit_group;")
def cp_async_commit() -> None:
    """Gather the copies that this thread has started since the last commit into a group."""


@instruction("cp.async.wait_group 0;")
def cp_async_wait_all() -> None:
    """Wait for all this thread's groups. Other threads may read the data only after a barrier as well."""


@instruction("cp.async.wait_group 1;")
def cp_async_wait_older() -> None:
    """Wait for all this thread's groups but the latest."""


@cache
def cp_async_wait(latest: int) -> Callable[[], None]:
    """Make a call that waits for all this thread's groups but the `latest` ones, for a pipeline of more stages."""

    @instruction(f"cp.async.wait_group {latest};")
    def cp_async_wait() -> None: ...

    return cp_async_wait
