"""Every public name keeps its signature, and every command its flags."""

import json
import re

import pytest

from attn_numba.bench import Point
from tests.course.workshops import CHECKOUT
from tests.released.files import RELEASED
from tests.released.interface import PUBLIC, command_line, public_names, signatures

THEN = json.loads((RELEASED / "interface.json").read_bytes())
NAMES = [name for name in THEN if re.fullmatch(r"[\w.]+:\w+", name)]


def accepts(now, then):
    """Whether every call that fitted `then` means the same to `now`."""
    by_keyword = [one for one in then if one[1] in ("KEYWORD_ONLY", "VAR_KEYWORD")]
    by_position = [one for one in then if one not in by_keyword]
    added = [one for one in now if one not in then]
    return (
        now[: len(by_position)] == by_position
        and all(one in now for one in by_keyword)
        and all(default is not None or kind.startswith("VAR_") for _, kind, default in added)
    )


def test_what_counts_as_a_break():
    x, y, z = (["x", "POSITIONAL_OR_KEYWORD", None], ["y", "POSITIONAL_OR_KEYWORD", "1"], ["z", "KEYWORD_ONLY", "2"])
    assert accepts([x, y, z], [x, z]) and accepts([x, y, z], [x])
    assert not any(accepts(now, [x, y]) for now in ([y, x], [x], [x, [*y[:2], "0"]], [x, y, [*z[:2], None]]))


@pytest.mark.parametrize("name", NAMES)
def test_a_name_keeps_its_signature(name):
    pytest.importorskip("matplotlib")
    now = signatures([name])
    for part in (part for part in THEN if part == name or part.startswith(f"{name}.")):
        assert part in now
        assert THEN[part] is None or accepts(now[part], THEN[part]), f"{part} took {THEN[part]}, and takes {now[part]}"


def test_a_command_keeps_its_flags_and_their_choices():
    now = command_line()
    flags = {flag: choices for flag, choices in THEN.items() if flag.startswith("attn ")}
    assert [flag for flag, choices in flags.items() if flag not in now or set(choices) - set(now[flag])] == []


def test_the_manual_lists_the_public_names():
    page = (CHECKOUT / "docs/interface.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(attn_numba[\w.]*)` \| ([^|]+) \|", page, re.MULTILINE)
    assert {module: " ".join(re.findall(r"`(\w+)`", names)).replace("__all__", "*") for module, names in rows} == PUBLIC
    assert set(NAMES) <= set(public_names())


def test_a_point_is_still_a_named_tuple():
    point = Point((1, 2, 3, 4), True)
    assert point == ((1, 2, 3, 4), True, "float16") and point._fields == ("shape", "causal", "dtype")
    assert point._replace(causal=False) < point and point._asdict() == dict(zip(point._fields, point, strict=True))
