"""Structured arrays and their elements, such as the states of `cuda.random`. Memory is reached field by field."""

import math

import numpy as np

from attn_numba.sim.python import indexing, views
from attn_numba.sim.python.code import Code
from attn_numba.sim.python.errors import RefusedError
from attn_numba.sim.python.terms import ArrayTerm, Number, Record, Static, Term, Tuple, integer, is_kind
from attn_numba.sim.python.typecheck import describe

WIDEST = 8  # the most alignment that any number needs


def record(place: ArrayTerm) -> Tuple:
    return Tuple((place,), Record)


def memory_of(term: Term) -> ArrayTerm | None:
    """The memory behind a record or an array of them. None for any other term."""
    array = term.items[0] if is_kind(term, Record) else term
    return array if isinstance(array, ArrayTerm) and array.dtype.names else None


def key_of(owner: Term, index: Term) -> str | None:
    """The field that `owner[index]` means, or None if it means something else."""
    if (array := memory_of(owner)) is None:
        return None
    if isinstance(index, Static) and isinstance(index.value, str):
        return index.value
    if isinstance(owner, ArrayTerm):
        return None
    names = array.dtype.names or ()
    if not (
        isinstance(index, Number)
        and index.literal
        and index.dtype.kind == "i"
        and -len(names) <= index.constant < len(names)
    ):
        raise RefusedError(f"A record's index must be a constant: the name or number of one of {', '.join(names)}.")
    return names[int(index.constant)]


def field(owner: Term, key: str) -> ArrayTerm:
    """Where one field lies."""
    array = memory_of(owner)
    assert array and array.dtype.fields
    if key not in array.dtype.fields:
        raise RefusedError(f"There is no field `{key}` in this record. It has {', '.join(array.dtype.fields)}.")
    dtype, offset, *_ = array.dtype.fields[key]
    if offset % dtype.alignment and is_kind(owner, Record) and not dtype.shape:
        raise RefusedError(
            f"The field `{key}` of type {dtype} is not aligned: it starts at byte {offset}, and a GPU needs a multiple "
            f"of {dtype.alignment}. Make the dtype with np.dtype(..., align=True)."
        )
    return _field(array, dtype, offset)


def _field(array: ArrayTerm, dtype: np.dtype, offset: int) -> ArrayTerm:
    alignment = math.gcd(array.alignment or WIDEST, array.dtype.itemsize, offset)
    return indexing.derive(
        array,
        lambda view: views.field(view, dtype, offset),
        dtype=dtype.base,
        ndim=array.ndim + dtype.ndim,
        layout="A" if array.ndim else "C",
        alignment=alignment if alignment < (WIDEST if dtype.base.names else dtype.alignment) else None,
    )


def load(code: Code, owner: Term, key: str, name: str) -> Term:
    place = field(owner, key)
    return place if place.ndim or isinstance(owner, ArrayTerm) else indexing.load(code, place, [], name)


def store(code: Code, owner: Term, key: str, value: Term, name: str) -> None:
    place, array = field(owner, key), memory_of(owner)
    assert array
    if isinstance(owner, ArrayTerm):
        raise RefusedError(f"A kernel cannot assign to `{key}` of a whole array. Index the array first.")
    _assign(code, place, array.dtype[key].shape, value, name)


def copy(code: Code, target: Term, source: Term, name: str) -> None:
    """Assign one record to another."""
    here, there = memory_of(target), memory_of(source)
    assert here
    if there is None or isinstance(source, ArrayTerm) or there.dtype != here.dtype:
        raise RefusedError(f"`{name}` takes a record of its own dtype, not {describe(source)}. Set each field in turn.")
    here, there = code.settle(here), code.settle(there)
    for dtype, offset, *_ in (here.dtype.fields or {}).values():
        with code.scratch():
            place = _field(there, dtype, offset)
            value = place if place.ndim else indexing.load(code, place, [], name)
            _assign(code, _field(here, dtype, offset), dtype.shape, value, name)


def _assign(code: Code, place: ArrayTerm, shape: tuple[int, ...], value: Term, name: str) -> None:
    if shape and not (isinstance(value, ArrayTerm) and (value.dtype, value.ndim) == (place.dtype, place.ndim)):
        raise RefusedError(f"This field of `{name}` takes {describe(place)}, not {describe(value)}.")
    for position in np.ndindex(shape):
        with code.scratch():
            parts = list(map(integer, position))
            item = indexing.load(code, value, parts, name) if shape and isinstance(value, ArrayTerm) else value
            if place.dtype.names:
                copy(code, indexing.load(code, place, parts, name), item, name)
            else:
                indexing.store(code, place, parts, item, name)
