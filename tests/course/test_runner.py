"""A file that cannot even run gets its own line and its own words, never our stack."""

import os
import sys

import pytest

from attn_numba.course import EXERCISES
from attn_numba.sim.runtime import limits
from tests.course.workshops import before_launch, line_of, seen, solution

ADD = EXERCISES["scaled_add"]
SUM = "out[i] = scale * x[i] + y[i]\n"
LAUNCH = "scaled_add_kernel[blocks, THREADS](x, y, out, scale)"


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        (SUM, "out[i] = scale * * 2\n", "compile-error", "SyntaxError"),
        (SUM, "out[i] = sacle * x[i]\n", "compile-error", "sacle"),
        ("import cuda", "import cuad", "exception", "ImportError"),
        (LAUNCH, "raise KeyError('mine')", "exception", "KeyError: 'mine'"),
        (LAUNCH, "scaled_add_kernel[blocks, THREADS](x, y)", "exception", "argument"),
        (LAUNCH, "raise SystemExit(0)", "crash", "exit"),
    ],
)
def test_an_error_points_at_its_line(simulate, old, new, kind, words):
    text = solution("scaled_add", (old, new))
    (finding,) = simulate(ADD, text).findings
    assert (finding.kind, finding.line) == (kind, line_of(text, new))
    assert finding.file.endswith("answer.py")
    assert words in finding.message and "attn_numba" not in finding.message


@pytest.mark.parametrize(
    "text",
    [
        "",
        "def scaled_add(x, y): ...",
        solution("scaled_add", ("def scaled_add(", "def launch("), ("scaled_add_kernel", "scaled_add")),
    ],
    ids=["empty", "too few parameters", "a kernel"],
)
def test_the_function_that_is_wanted_is_spelt_out(simulate, text):
    (finding,) = simulate(ADD, text).findings
    assert finding.kind == "wrong-interface"
    assert "scaled_add(x, y, out, scale)" in finding.message


def test_right_numbers_without_a_launch_do_not_pass(simulate):
    on_host = "out.copy_to_device(scale * x.copy_to_host() + y.copy_to_host())"
    at_import = "import numpy as np\nscaled_add_kernel[1, 1](*np.ones((3, 1), np.float32), 1.0)\n"
    (finding,) = simulate(ADD, solution("scaled_add", (LAUNCH, on_host)) + at_import).findings
    assert finding.kind == "no-launch"


def test_a_fault_that_the_file_catches_still_counts(simulate):
    caught = f"try:\n        {LAUNCH}\n    except Exception:\n        pass"
    (finding,) = simulate(ADD, solution("scaled_add", (LAUNCH, caught), ("i < out.size", "True"))).findings
    assert finding.kind == "out-of-bounds"


@pytest.mark.parametrize(
    "line", ["assert cuda.get_current_device().MAX_THREADS_PER_BLOCK >= THREADS", "assert cuda.is_available()"]
)
def test_a_right_answer_may_ask_about_its_gpu(simulate, line):
    assert simulate(ADD, before_launch(line)).findings == []


def test_a_host_call_that_is_not_modelled_is_not_the_learners_failure(simulate):
    text = before_launch("x.get_ipc_handle()")
    (finding,) = simulate(ADD, text).findings
    assert (finding.kind, finding.line) == ("unsupported", line_of(text, "x.get_ipc_handle"))


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("raise OSError(errno.ENOSPC, 'No space left on device')", "unavailable"),
        ("raise OSError(errno.EROFS, 'Read-only file system', 'log.txt')", "unavailable"),
        ("raise ValueError('mine') from BlockingIOError(errno.EAGAIN, 'Try again')", "unavailable"),
        ("raise MemoryError", "unavailable"),
        ("import numpy; numpy.ones(2**55)", "exception"),
        ("open('no such file')", "exception"),
    ],
)
def test_what_the_machine_lacks_is_not_the_learners_failure(simulate, line, kind):
    text = before_launch("import errno", line)
    (finding,) = simulate(ADD, text).findings
    assert (finding.kind, finding.line) == (kind, line_of(text, line))


def test_an_error_in_the_learners_package_points_into_it(simulate, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/sizes.py").write_text("\n\ndef (")
    (finding,) = simulate(ADD, before_launch("import mine.sizes")).findings
    assert (finding.kind, finding.line) == ("compile-error", 3) and finding.file.endswith("sizes.py")


@pytest.mark.parametrize("line", ["from statistics import BLOCKS", "import statistics; statistics.BLOCKS"])
def test_a_helper_with_a_librarys_name_is_told_so(simulate, tmp_path, line):
    (tmp_path / "statistics.py").write_text("BLOCKS = 1")
    (finding,) = simulate(ADD, before_launch(line)).findings
    assert "Your statistics.py has the name of a library" in finding.message


def test_a_fault_of_the_simulator_is_not_the_learners(simulate, monkeypatch):
    monkeypatch.setattr(limits, "check", lambda *_: {}["ours"])
    (finding,) = simulate(ADD, solution("scaled_add")).findings
    assert finding.kind == "checker-error" and "KeyError" in finding.message


def test_the_simulators_set_up_line_may_stay_in_the_file(simulate):
    set_up = "from attn_numba.sim import intercept\nintercept.install()\n"
    assert simulate(ADD, solution("scaled_add") + set_up).findings == []


def test_a_wrong_result_shows_the_first_wrong_element(simulate):
    (finding,) = simulate(ADD, solution("scaled_add", ("i < out.size", "i < out.size - 2"))).findings
    assert "out[126] is nan, and should be " in finding.message and "out[126:128] still holds" in finding.message
    assert "2 of 128" in finding.message
    assert finding.case == "length 128, scale 2.0"


def test_a_blank_output_is_not_taken_for_an_overflow(simulate):
    text = solution(
        "row_softmax",
        ("def row_softmax(scores, out):", "def row_softmax(scores, real):\n    out = cuda.device_array_like(real)"),
    )
    assert seen(simulate(EXERCISES["row_softmax"], text)) == "output-never-written"


def test_float64_is_advice_given_once(simulate):
    test_run = simulate(ADD, solution("scaled_add", (SUM, SUM.replace("y[i]", "y[i] * 1.0"))))
    assert (test_run.findings, [advice.kind for advice in test_run.advice]) == ([], ["float64"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_passes_however_it_was_saved(simulate, encoding):
    text = solution("scaled_add", ("in a block", "Zoë's choice"), ("\n", "\r\n"), ("    ", "\t"))
    assert simulate(ADD, text.encode(encoding)).findings == []


def test_a_neighbour_edited_within_the_second_is_read_afresh(simulate, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    text = before_launch("from my_sign import SIGN", "scale = scale * SIGN")
    for sign, kinds in [("-1", ["wrong-result"]), ("+1", [])]:
        (tmp_path / "my_sign.py").write_text(f"SIGN = {sign}")
        os.utime(tmp_path / "my_sign.py", (1e9, 1e9))
        assert [finding.kind for finding in simulate(ADD, text).findings] == kinds


@pytest.mark.nvcc
@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), [("__syncthreads();", "syncthreads();"), ("<cuda_fp16.h>", "<no_such.h>")])
def test_a_compiler_error_points_at_its_line(simulate, old, new):
    text = solution("key_norms", (old, new))
    (finding,) = simulate(EXERCISES["key_norms"], text).findings
    assert (finding.kind, finding.line) == ("compile-error", line_of(text, new))
    assert finding.file.endswith("answer.cu")


@pytest.mark.nvcc
@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), [("key_norms(", "norms("), ("int n_k)", "int n_k, int more)")])
def test_a_cpp_kernel_with_another_signature_is_told_so(simulate, old, new):
    (finding,) = simulate(EXERCISES["key_norms"], solution("key_norms", (old, new))).findings
    assert finding.kind == "wrong-interface"


@pytest.mark.nvcc
@pytest.mark.slow
def test_a_cpp_kernel_needs_no_extern_c(simulate):
    assert simulate(EXERCISES["key_norms"], solution("key_norms", ('extern "C" ', ""))).findings == []
