import csv
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba.escaping import for_markdown, for_spreadsheet, printable

TEXT = st.text(st.sampled_from(list("a é李;,\"'=+-@|<*`\\\t\r\n\0\x1b\u202e\udc80")))


@pytest.mark.parametrize("escape", [printable, for_markdown, for_spreadsheet])
def test_an_ordinary_name_is_left_alone(escape):
    name = "Anne-Zoë O'Neil, 李 (نیک\u200cپی)"  # Persian needs its non-joiner
    assert escape(name) == name


@pytest.mark.parametrize(
    ("text", "cell"), [("=1+1", "'=1+1"), ("\t@a", "'@a"), ("a;-b", "a;'-b"), ("two\r\nlines", "two lines")]
)
def test_what_a_cell_becomes(text, cell):
    assert for_spreadsheet(text) == cell


@settings(derandomize=True, deadline=None)
@given(TEXT)
def test_only_tabs_and_line_ends_stay_unprintable(text):
    assert re.sub(r"[\t\n]", "", printable(text)).isprintable()


@settings(derandomize=True, deadline=None)
@given(TEXT)
def test_no_cell_starts_like_a_formula_even_where_semicolons_part_them(text):
    (cells,) = csv.reader([for_spreadsheet(text)], delimiter=";")
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


@settings(derandomize=True, deadline=None)
@given(TEXT)
def test_no_markup_is_left_bare(text):
    assert not set(re.sub(r"\\.", "", for_markdown(text))) & set("|<*`\\\n")
