import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba.device import INCLUDE_DIR
from attn_numba.toolchain import CompileError, read_source
from attn_numba.toolchain.sources import MAX_SOURCE_BYTES, decode_source, gather


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = "// Zoë\n\tint x;\n"
    (tmp_path / "a.cu").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_source(tmp_path / "a.cu") == text


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=30) | st.text("éß±§©µ¿ a", max_size=9),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"]),
)
def test_any_comment_comes_back(comment, encoding):
    raw = f"x = 1  # {comment} é\n".encode(encoding, errors="ignore")
    assert decode_source(raw) == raw.decode(encoding)


@pytest.mark.parametrize(
    "raw", ["x = 1  # 王伟\r\n".encode("gbk"), b"\xef\xbb\xbfx = 1  # \xe9\n", "x = 1  # a".encode("utf-16") + b"\n"]
)
def test_a_comment_that_cannot_be_read_leaves_the_code_whole(raw):
    assert decode_source(raw).startswith("x = 1  # ")


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(CompileError, match=r"a\.cu"):
        read_source(tmp_path / "a.cu")
    (tmp_path / "a.cu").write_bytes(b" " * (MAX_SOURCE_BYTES + 1))
    with pytest.raises(CompileError, match="4 MiB at most"):
        read_source(tmp_path / "a.cu")


def test_local_headers_are_gathered_once_each_even_in_a_circle(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.cu").write_text('#include "sub/b.cuh"\n#include <mma.h>\n#include "attention.cuh"\n')
    (tmp_path / "sub/b.cuh").write_text('  # include "../c.cuh"\n')
    (tmp_path / "c.cuh").write_text('#include "sub/b.cuh"\n')
    unit = gather(tmp_path / "a.cu")
    assert [path.name for path in unit.originals if path.parent != INCLUDE_DIR] == ["a.cu", "b.cuh", "c.cuh"]
    assert INCLUDE_DIR / "attention.cuh" in unit.originals
    assert "#include <mma.h>" in unit.copies[unit.main]
