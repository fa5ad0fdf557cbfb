"""The sizes that a drawing has room for."""

from numbers import Integral


def within(**limits: tuple[int, int]) -> None:
    """Each is an argument's value, and the most that can be drawn."""
    for name, (value, most) in limits.items():
        if not isinstance(value, Integral):
            raise ValueError(f"{name} is {value!r}: it must be a whole number, from 1 to {most:,}")
        if not 1 <= value <= most:
            raise ValueError(f"{name} is {value}: there is room to draw from 1 to {most:,}")
