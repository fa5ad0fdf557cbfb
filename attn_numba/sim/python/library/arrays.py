"""The attributes and methods of arrays and numbers."""

import math
from operator import attrgetter

import numpy as np

from attn_numba.sim.ir.lanes import Value
from attn_numba.sim.python import indexing, prelude, views
from attn_numba.sim.python.casts import applied, cast, compute
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.library.registry import Call, provides
from attn_numba.sim.python.objects import as_dtype
from attn_numba.sim.python.rules import BOOL, I64, PARTS, U64
from attn_numba.sim.python.terms import NONE, ArrayTerm, Number, Static, Term, Tuple, integer, items_of
from attn_numba.sim.python.typecheck import as_array, as_integer


class ctypes:
    """The kind of `array.ctypes`, whose one field is the array's address."""

    _fields = ("data",)


def attribute(array: ArrayTerm, name: str) -> Term | None:
    def stride(axis: int) -> Number:
        return compute(I64, lambda view: view.strides[axis], array)

    match name:
        case "shape":
            return Tuple(tuple(indexing.extent(array, axis) for axis in range(array.ndim)))
        case "strides":
            return Tuple(tuple(map(stride, range(array.ndim))))
        case "size":
            return compute(I64, views.size, array)
        case "nbytes":
            return compute(I64, lambda view: views.size(view) * array.dtype.itemsize, array)
        case "ndim":
            return integer(array.ndim, frozen=array.parameter)
        case "itemsize":
            return integer(array.dtype.itemsize)
        case "dtype":
            return Static(array.dtype)
        case "T":
            return _transposed(array)
        case "real" | "imag" if array.dtype in PARTS:
            part = PARTS[array.dtype]
            offset = part.itemsize * (name == "imag")
            return indexing.derive(array, lambda view: views.field(view, part, offset), dtype=part, layout="A")
        case "real" if not array.dtype.names:
            return array
        case "ctypes":
            return Tuple((cast(compute(I64, attrgetter("address"), array), U64),), ctypes)
    return None


def _transposed(array: ArrayTerm) -> ArrayTerm:
    layout = {"C": "F", "F": "C"}.get(array.layout, "A") if array.ndim > 1 else array.layout
    return indexing.derive(array, views.transposed, layout=layout)


@provides("array.transpose")
def _transpose(call: Call, array: ArrayTerm, *axes: Term) -> Term:
    if axes:
        raise RefusedError("In a kernel, transpose() takes no order of axes. Swap the indices where you use them.")
    return _transposed(array)


@provides("array.reshape")
def _reshape(call: Call, array: ArrayTerm, first: Term, /, *rest: Term) -> Term:
    if array.layout != "C":
        raise RefusedError(f"Numba reshapes only arrays that it knows to be C-contiguous, unlike `{call.subject}`.")
    given = (not rest and items_of(first)) or (first, *rest)
    shape = call.code.settle(Tuple(tuple(cast(as_integer(size, "A shape"), I64) for size in given)))
    array = call.code.settle(array)

    def fits(view: views.CheckedView, sizes: tuple[Value, ...]) -> Value:
        return np.bool_(math.prod(views.completed(view, sizes)) == views.size(view))

    possible = Number(BOOL, applied(fits, array, shape))
    call.code.expect(possible, f"reshapes `{call.subject}` to a shape with another number of elements")
    return indexing.derive(array, views.reshaped, shape, ndim=len(given))


@provides("array.view")
def _view(call: Call, array: ArrayTerm, dtype: Term, /) -> Term:
    element, old = as_dtype(dtype), array.dtype.itemsize

    def fits(view: views.CheckedView) -> Value:
        return (view.strides[-1] == old) & (view.shape[-1] * old % element.itemsize == 0)

    if element.itemsize != old:
        if array.layout == "F" or not array.ndim:
            raise UnsupportedError.of("this view() as a type of another size", "Take the view of a C-contiguous array")
        array = call.code.settle(array)
        if not (possible := compute(BOOL, fits, array)).constant:
            doing = f"views `{call.subject}` as {element}, but its last axis is not a contiguous run of whole ones"
            call.code.expect(possible, doing)
    return indexing.derive(array, lambda view: views.reinterpreted(view, element), dtype=element)


@provides("number.view")
def _reinterpret(call: Call, number: Number, dtype: Term, /) -> Term:
    element = as_dtype(dtype)
    if number.dtype in PARTS:
        raise RefusedError(f"There is no `.view` on a {number.dtype} in a kernel.")
    if element.itemsize != number.dtype.itemsize:
        raise RefusedError(f"A {number.dtype} can only be viewed as a type of the same size, not as {element}.")
    return compute(element, lambda value: value.view(element), number)


@provides("array.fill")
def _fill(call: Call, array: ArrayTerm, value: Term, /) -> Term:
    call.inline(prelude.fill, array, value)
    return NONE


@provides("np.dtype")
def _dtype(call: Call, name: Term, /) -> Term:
    return Static(as_dtype(name))


@provides("number.item")
def _item(call: Call, number: Number, /) -> Term:
    return number


@provides("np.shape", "np.size")
def _measure(call: Call, array: Term, /) -> Term:
    found = attribute(as_array(array, f"The argument of {call.name}()"), call.name.removeprefix("np."))
    assert found
    return found
