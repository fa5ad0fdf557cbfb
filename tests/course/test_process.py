"""Whatever a file does to its process ends as a verdict."""

import errno
import signal
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from filelock import FileLock

from attn_numba.course import EXERCISES
from attn_numba.course.harness import usage
from attn_numba.course.harness.process import Job, run_job
from attn_numba.course.harness.supervision import OUTPUT_LIMIT
from tests.course.workshops import attn_command, before_launch, line_of, solution, write

pytestmark = pytest.mark.slow


def run(workshop, text, time_limit=60):
    task = replace(EXERCISES["scaled_add"], time_limit=time_limit)
    return run_job(Job(task, write(workshop, "scaled_add", text), "cpu", 0))


def holding(lock):
    """Lines that start a child and wait until it holds a lock, which only its end releases."""
    child = f"import filelock, time; lock = filelock.FileLock({str(lock)!r}); lock.acquire(); print(); time.sleep(99)"
    return [
        "import pathlib, subprocess, sys",
        f"subprocess.Popen([sys.executable, '-uc', {child!r}], stdout=subprocess.PIPE).stdout.readline()",
        f"pathlib.Path({str(lock.with_suffix('.held'))!r}).touch()",
    ]


def test_an_endless_loop_on_the_host_is_stopped_at_its_line(workshop):
    text = before_launch("while True: print('again')")
    test_run = run(workshop, text, time_limit=3)
    (finding,) = test_run.findings
    assert (finding.kind, finding.line) == ("time-limit", line_of(text, "while True"))
    assert test_run.output.startswith("again\n") and len(test_run.output) < OUTPUT_LIMIT + 100


@pytest.mark.parametrize("portable", [False, True], ids=["this system's way", "the way of macOS and Windows"])
@pytest.mark.parametrize(
    ("line", "words"),
    [("while True: pass", "of processor time"), ("import threading; threading.Event().wait()", "of waiting")],
)
def test_looping_and_waiting_for_ever_are_told_apart(workshop, monkeypatch, portable, line, words):
    if portable:
        pytest.importorskip("psutil")
        monkeypatch.setattr(usage, "activity", usage._of_family)
    text = solution("scaled_add") + line
    (finding,) = run(workshop, text, time_limit=1.5).findings
    assert (finding.kind, finding.line) == ("time-limit", line_of(text, line)) and words in finding.message


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_time_without_the_processor_is_not_held_against_a_file(workshop):
    pause = "import os\nos.system(f'kill -STOP {os.getpid()}; sleep 4; kill -CONT {os.getpid()}')"
    assert run(workshop, solution("scaled_add") + pause, time_limit=2).findings == []


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize(("name", "words"), [("SIGSTOP", "too busy"), ("SIGKILL", "outside"), ("SIGTERM", "outside")])
def test_a_worker_that_is_starved_or_ended_from_outside_has_not_failed(workshop, name, words):
    text = solution("scaled_add") + f"import os, signal\nos.kill(os.getpid(), signal.{name})"
    (finding,) = run(workshop, text, time_limit=0.4).findings
    assert finding.kind == "checker-error" and words in finding.message


def test_a_machine_that_was_suspended_adds_next_to_no_time(monkeypatch):
    clock = iter([0, 3600])
    monkeypatch.setattr(usage, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(usage, "activity", lambda leader: usage.Activity(1, 0, asleep=True))
    sheet = usage.TimeSheet(1)
    assert sheet.update() and sheet.sleeping == sheet.elapsed == 2 * usage.HEARTBEAT


def test_a_slow_compiler_is_no_failure(workshop, tmp_path):
    slow = "[sys.executable, '-c', 'import time; time.sleep(99)']"
    text = f"import sys\nfrom attn_numba.toolchain import process\nprocess.run({slow}, {str(tmp_path)!r})"
    (finding,) = run(workshop, text, time_limit=1).findings
    assert finding.kind == "checker-error" and "compiler did not finish" in finding.message


def test_a_checker_that_cannot_get_ready_gives_its_reason_without_a_traceback(workshop, tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise OSError('cannot load the library')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    test_run = run(workshop, solution("scaled_add"))
    assert [finding.kind for finding in test_run.findings] == ["checker-error"]
    assert test_run.output == "OSError: cannot load the library"


def test_no_room_for_a_process_is_no_failure(workshop, monkeypatch):
    def refuse(*_, **__):
        raise BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(subprocess, "Popen", refuse)
    (finding,) = run(workshop, solution("scaled_add")).findings
    assert finding.kind == "unavailable" and "could not start a process" in finding.message


def test_an_endless_loop_in_a_kernel_is_stopped(workshop):
    (finding,) = run(workshop, solution("scaled_add", ("if i < out", "while i < out")), time_limit=3).findings
    assert finding.kind in ("step-limit", "time-limit")


@pytest.mark.skipif(sys.platform == "win32", reason="ctypes turns the fault into an exception")
def test_a_segmentation_fault_is_a_crash_at_its_line(workshop):
    text = before_launch("import ctypes, resource", "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))")
    text = text.replace("(0, 0))", "(0, 0)); ctypes.string_at(0)")
    (finding,) = run(workshop, text).findings
    assert (finding.kind, finding.line) == ("crash", line_of(text, "string_at"))


def test_leaving_with_status_0_is_no_pass(workshop):
    test_run = run(workshop, before_launch("import os", "print('bye')", "if out.size == 1: os._exit(0)"))
    assert ([finding.kind for finding in test_run.findings], test_run.cases_passed) == (["crash"], 1)
    assert test_run.output == "bye\nbye\n"


def test_asking_for_input_does_not_hang(workshop):
    (finding,) = run(workshop, before_launch("input()")).findings
    assert finding.message.startswith("EOFError")


def test_children_end_with_the_check(workshop, tmp_path):
    lock = tmp_path / "child.lock"
    (finding,) = run(workshop, before_launch(*holding(lock), "raise ValueError('done')")).findings
    assert finding.message == "ValueError: done"
    with FileLock(lock, timeout=20) as taken:
        assert taken.is_locked


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_children_end_when_the_command_is_stopped(workshop, tmp_path, name):
    lock = tmp_path / "child.lock"
    write(workshop, "scaled_add", before_launch(*holding(lock), "import time; time.sleep(99)"))
    command = attn_command("check", "--device", "cpu", "--time-limit", 99, TMPDIR=str(tmp_path))

    def hear_ctrl_c():  # a shell starts background jobs deaf to it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(**command, cwd=workshop, preexec_fn=hear_ctrl_c) as checker:
        while not lock.with_suffix(".held").exists():
            assert checker.poll() is None
            time.sleep(0.05)
        checker.send_signal(getattr(signal, name))
        assert checker.wait(timeout=30) != 0
    with FileLock(lock, timeout=20) as taken:
        assert taken.is_locked
