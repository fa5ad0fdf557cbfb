"""Turn a line of PTX into a function that kernels can call, on the GPU and on the simulator alike.

    @instruction("fma.rn.f16x2 $result, $a, $b, $c;", pure=True)
    def half2_fma(a: U32, b: U32, c: U32) -> U32:
        '''a * b + c, on both halves at once.'''

The annotations say which registers the operands live in, and the function has no body. Numba gets the text as
inline assembly; the simulator finds it in the function's `ptx` attribute and interprets it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from string import Template
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, cast, get_args, get_origin, get_type_hints

from attn_numba.dtypes import ELEMENT_TYPES
from attn_numba.kernels import numba_internals

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operand:
    """How one Python value reaches an instruction. Numbers are cast to `type` on the way in.

    - `scalar`: a number, in one register.
    - `tuple`: `count` numbers, which appear in the text as `{r0, r1, ...}`.
    - `array`: a local array of `count` elements, likewise; the instruction may read and write them in place.
    - `address`: any array or a `TensorMap`, as the generic address of its first element.
    """

    type: Literal["u32", "s32", "u64", "f32"]
    form: Literal["scalar", "tuple", "array", "address"] = "scalar"
    count: int = 1


U32: TypeAlias = Annotated[int, Operand("u32")]
S32: TypeAlias = Annotated[int, Operand("s32")]
U64: TypeAlias = Annotated[int, Operand("u64")]
F32: TypeAlias = Annotated[float, Operand("f32")]
Address: TypeAlias = Annotated[Any, Operand("u64", "address")]
Floats: TypeAlias = Annotated[Any, Operand("f32", "array")]
Words: TypeAlias = Annotated[Any, Operand("u32", "array")]

_TYPE_SUFFIXES = {name: element.ptx for name, element in ELEMENT_TYPES.items() if element.bytes == 2}


@dataclass(frozen=True, eq=False)
class Instruction:
    """PTX text with `$name` for each operand and `$result` for what it returns."""

    text: str
    operands: Mapping[str, Operand]  # in the order of the function's parameters
    result: Operand | None
    pure: bool  # touches no memory and no other thread, so the compiler may move or drop it

    def render(self, registers: Mapping[str, Sequence[str]]) -> str:
        """The text with each operand replaced by the names of its registers."""

        def spell(name: str, operand: Operand) -> str:
            listed = ", ".join(registers[name])
            return f"{{{listed}}}" if operand.form in ("tuple", "array") else listed

        named = {**self.operands, **({"result": self.result} if self.result else {})}
        return Template(self.text).substitute({name: spell(name, operand) for name, operand in named.items()})


def instruction(text: str, *, pure: bool = False, **counts: int) -> Callable[[Function], Function]:
    """Declare that calling the decorated function in a kernel executes `text`.

    `counts` gives the number of elements of each parameter that is `Floats` or `Words`.
    """

    def declare(function: Function) -> Function:
        hints = get_type_hints(function, include_extras=True)
        returns = hints.pop("return")
        operands = {name: _operand(hint) for name, hint in hints.items()}
        operands |= {name: replace(operands[name], count=count) for name, count in counts.items()}
        ptx = Instruction(text, operands, None if returns is type(None) else _operand(returns), pure)

        @wraps(function)
        def on_host(*args: Any, **kwargs: Any) -> None:
            raise TypeError(f"{function.__name__}() is a GPU instruction: call it inside a @cuda.jit function")

        vars(on_host)["ptx"] = ptx
        numba_internals.register_instruction(on_host, ptx)
        return cast(Function, on_host)

    return declare


def type_suffix(dtype: str) -> str:
    """PTX's name for one of the tensor cores' input types."""
    if dtype not in _TYPE_SUFFIXES:
        raise ValueError(f"dtype is {dtype!r}: choose 'float16' or 'bfloat16'")
    return _TYPE_SUFFIXES[dtype]


def _operand(hint: Any) -> Operand:
    if get_origin(hint) is tuple:
        return replace(_operand(get_args(hint)[0]), form="tuple", count=len(get_args(hint)))
    return get_args(hint)[1]
