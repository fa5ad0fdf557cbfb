import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from attn_numba.course import EXERCISES
from tests.course.workshops import attn_command, before_launch, make_workshop, solution, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C as a signal")]


@contextmanager
def watching(folder, *arguments):
    """Gives a function that returns all that is printed up to the next wait."""
    command = attn_command("check", "--watch", "--device", "cpu", *arguments)
    with subprocess.Popen(
        **command,
        cwd=folder,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job's is ignored
    ) as process:

        def until_it_waits():
            text = ""
            for line in process.stdout:
                text += line
                if line.startswith("Watching"):
                    break
            return text

        guard = threading.Timer(180, process.kill)
        guard.start()
        try:
            yield until_it_waits
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0
        finally:
            guard.cancel()
            process.kill()


def test_a_save_is_checked_and_a_pass_moves_on(tmp_path):
    root = make_workshop(tmp_path / ".hidden" / "Zoë's")
    with watching(root / "lessons") as printed:
        assert "not started" in printed()

        write(root, "tile_sum", "def (")
        shown = printed()
        assert "✗ tile_sum" in shown and "attn hint tile_sum" in shown

        file = root / EXERCISES["scaled_add"].file  # saved as careful editors do, by renaming a draft
        file.with_name(".draft.py").write_text(solution("scaled_add"))
        file.with_name(".draft.py").replace(file)
        shown = printed()
        assert "✓ scaled_add" in shown and f"Watching {list(EXERCISES.values())[1].file}" in shown


def test_a_helper_that_is_saved_or_removed_brings_its_exercise_back(tmp_path):
    root = make_workshop(tmp_path)
    (root / "shared").mkdir()
    (helper := root / "shared/sign.py").write_text("SIGN = 1")
    finds_it = f"import sys; sys.path.append({str(helper.parent)!r})"
    write(root, "scaled_add", before_launch(finds_it, "from sign import SIGN", "scale *= SIGN"))
    with watching(root) as printed:
        assert "✓ scaled_add" in printed()
        helper.write_text("SIGN = 2")
        assert "✗ scaled_add" in printed()
        helper.unlink()
        assert "No module named 'sign'" in printed()


def test_a_kernel_is_checked_again_when_its_neighbour_is_saved(tmp_path):
    (tmp_path / "mine.py").write_text("import helper")
    with watching(tmp_path, "--kernel", "mine.py") as printed:
        assert "No module named 'helper'" in printed()
        (tmp_path / "helper.py").write_text("1 / 0")
        assert "ZeroDivisionError" in printed()
