import json
import socket
import subprocess
import time
from http.client import HTTPConnection

import pytest

from attn_numba.course import EXERCISES
from attn_numba.course.workspace import progress
from attn_numba.course.workspace.fingerprint import fingerprint_of
from tests.course.workshops import attn_command, make_workshop, solution, write


def is_listening(port):
    """JupyterLab notes its port in a file before it listens there."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.slow
def test_jupyterlab_opens_at_the_next_lesson_behind_a_token(tmp_path):
    pytest.importorskip("jupyterlab")
    root = make_workshop(tmp_path / "Zoë's workshop")
    (root / "lessons/01_baseline.ipynb").write_text('{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}')
    for name in (name for name, exercise in EXERCISES.items() if exercise.lesson == "00_start"):
        progress.record(root, name, "passed", fingerprint_of(write(root, name, solution(name))))
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("RUNTIME", "CONFIG", "DATA")}

    command = attn_command("lab", "--no-browser", "--ip", "127.0.0.1", **folders)
    with subprocess.Popen(**command, cwd=root / "exercises") as lab:
        try:
            while not (notes := [path for path in tmp_path.glob("RUNTIME/jpserver-*.json") if path.stat().st_size]):
                assert lab.poll() is None
                time.sleep(0.1)
            server = json.loads(notes[0].read_text())
            while not is_listening(server["port"]):
                assert lab.poll() is None
                time.sleep(0.1)

            def get(path):
                connection = HTTPConnection("127.0.0.1", server["port"], timeout=60)
                connection.request("GET", path)
                with connection.getresponse() as response:
                    return response.status, response.getheader("Location")

            assert get("/")[1].startswith("/lab/tree/lessons/01_baseline.ipynb")
            assert get("/api/contents/lessons/01_baseline.ipynb")[0] == 403
            assert get(f"/api/contents/lessons/01_baseline.ipynb?token={server['token']}")[0] == 200
        finally:
            lab.terminate()
