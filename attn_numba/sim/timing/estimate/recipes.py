"""The machine instructions that NVIDIA's compilers usually make of an operation."""

import re
from functools import cache
from typing import cast

from attn_numba.sim.timing.instructions import Kind

_RECIPES = {  # the first pattern that fits the start of an opcode counts
    r"ld(matrix|\.|$)": "load",
    r"st(matrix|\.|$)": "store",
    r"atom|red\.": "atomic",
    r"shfl|match": "shuffle",
    r"cp\.async\.(bulk\.)?commit": "commit",
    r"cp\.(reduce\.)?async\.bulk(?!\.wait)": "tma",
    r"cp\.async\.c[ag]": "copy",
    r"mma": "mma",
    r"wgmma\.mma": "wgmma",
    r"bar\.arrive|mbarrier\.arrive": "arrive",
    r"mbarrier\.(try|test)_wait": "wait",
    r"bar\.": "barrier",
    r"bra": "branch",
    r"cp\.|wgmma|mbarrier|fence|setmaxnreg|griddep": "other",
    # These become a part of whatever uses them.
    r"given|mov|item|tuple|view|shape|cvta|cvt\.[su]\d+\.[su]|invert\.s8|(neg|pos|f?abs|absolute)\.f": "",
    # Numba's indices are 64 bits wide, and a negative one counts from the end.
    r"index\.static": "2 logic",
    r"index": "3 logic, wide_multiply, multiply",
    r"next": "2 multiply, 7 logic",  # a range keeps its count and its position, and stops each at its end
    # Conversions.
    r"cvt\.f32\.f16": "fp16",
    r"cvt\.(rn\.)?b?f16(x2)?\.f32|cvt\.f32\.s(8|16|32)|cvt\.s8": "logic",
    r"cvt|(floor|ceil|trunc|rint)f?\.f": "convert",
    # Floating point. The compilers write the slower functions out in full, to get their last bits right.
    r"\w+\.approx|fast_|rsqrtf?\.f32": "special",
    r"h?(add|sub|mul|fma)f?\b.*f16": "fp16",
    r"(add|sub|mul|fma)f?\b.*f32": "fp32",
    r"(add|sub|mul|fma|setp|f?max|f?min)\b.*f64": "fp64",
    r"(setp|select|f?max|f?min|copysign|is|keep)\w*\b.*f\d+": "logic",
    r"(truediv|divide|sqrt)\w*\.f(16|32)": "2 special, 5 fp32, 2 logic",
    r"(truediv|divide|r?sqrt)\w*\.f64": "special, 8 fp64, 5 logic",
    r"h?exp\w*\.f(16|32)": "6 fp32, special, logic",
    r".*\.f(16|32)": "16 fp32, 6 logic",
    r".*\.f64": "18 fp64, 8 logic",
    # Integers.
    r"(floordiv|floor_divide|mod|remainder)\.s\d+\.constant": "multiply, 4 logic",
    r"floordiv|floor_divide|mod|remainder": "2 convert, special, 6 multiply, 16 logic",
    r"mul.*\.constant|mad": "multiply",
    r"mul": "wide_multiply, multiply",
    r"popc|clz|ffs|brev": "special",
    r"(setp|f?max|f?min)\.s64": "2 logic",
    r"": "logic",
}


@cache
def instructions_for(opcode: str) -> tuple[Kind, ...]:
    """An opcode ends in ".constant" if the last operand is one, and in ".static" if that is so of an array's shape."""
    recipe = next(recipe for pattern, recipe in _RECIPES.items() if re.match(pattern, opcode))
    parts = re.findall(r"(?:(\d+) )?(\w+)", recipe)
    return tuple(cast(Kind, kind) for count, kind in parts for _ in range(int(count or 1)))
