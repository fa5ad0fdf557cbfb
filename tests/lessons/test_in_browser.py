"""A learner's first exercise, in real JupyterLab: open the lesson, run it, fail a check, mend the file, pass."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from attn_numba import workshop
from tests.cli.test_lab import is_listening

ROOT = Path(__file__).parents[2]
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 120  # seconds for any one step; only a failure takes that long

# Every cell is in the page, however far down, and nothing asks about news or updates.
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(f"none of {', '.join(BROWSERS)} is on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1300, "height": 900})
        page.set_default_timeout(PATIENCE * 1000)
        yield page
        browser.close()


@pytest.fixture
def lab(tmp_path):
    """`attn lab` in a new workshop: its folder, and the address that it opens."""
    folder, home, token = tmp_path / "my workshop", tmp_path / "jupyter", secrets.token_hex()
    for part in workshop.PARTS:
        shutil.copytree(ROOT / part, folder / part)
    for name, values in SETTINGS.items():
        file = home / "lab" / "user-settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(values))
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(places, str(home)) | {"JUPYTER_TOKEN": token, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "attn_numba", "lab", "--no-browser", "--port=0"]
    server = subprocess.Popen([*command, "--LabApp.extension_manager=readonly"], cwd=folder, env=environment)
    try:
        until(lambda: server.poll() is not None or any(home.glob("jpserver-*-open.html")))
        assert server.poll() is None, "JupyterLab did not start"
        port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
        until(lambda: is_listening(port))
        yield folder, f"http://127.0.0.1:{port}/?token={token}"
    finally:
        server.terminate()
        server.wait(PATIENCE)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="stopping `attn lab` there would leave JupyterLab running")
def test_a_learner_runs_a_lesson_fails_a_check_and_then_passes(page, lab):
    folder, address = lab
    file = folder / "exercises" / "00_start" / "scaled_add.py"
    right = (folder / "solutions" / "00_start" / "scaled_add.py").read_text(encoding="utf-8")
    wrong = right.replace("if i < ", "if i <= ")
    assert wrong != right
    check = page.locator(".jp-CodeCell", has_text='check("scaled_add")')
    verdict = check.locator(".jp-OutputArea")

    def save_and_check(text):
        page.get_by_role("link", name="scaled_add.py").click()
        editor = page.locator(".jp-FileEditor .cm-content")
        editor.get_by_text("scaled_add").first.click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(text)
        page.keyboard.press("ControlOrMeta+s")
        until(lambda: file.read_text(encoding="utf-8") == text)
        page.get_by_role("tab", name="00_start.ipynb").click()
        check.locator(".cm-content").click()
        page.keyboard.press("Control+Enter")

    page.goto(address)
    page.get_by_role("heading", name="0. Your first kernel").wait_for()
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
    page.locator(".jp-CodeCell", has_text='check("').last.get_by_text("not started").wait_for()
    assert "not started" in verdict.inner_text()
    assert page.locator(".jp-OutputArea img").count() >= 4
    assert page.locator(".jp-OutputArea", has_text="Traceback").count() == 0

    spare = page.locator(".jp-CodeCell", has_text="blocks, threads = 2, 4")
    spare.locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.insert_text("\nsim.launch(careless_square, 3, 4, x, out)\ndiagrams.grid(20, 4, 10)")
    page.keyboard.press("Control+Enter")
    spare.get_by_text("Found: out of bounds").wait_for()
    shown = spare.locator(".jp-OutputArea").inner_text()
    assert shown.count("Found:") == 1 and "there is room to draw 48" in shown and "Traceback" not in shown

    save_and_check(wrong)
    verdict.get_by_text("out of bounds").first.wait_for()
    assert "✗ scaled_add" in verdict.inner_text()

    save_and_check(right)
    verdict.get_by_text("✓ scaled_add").wait_for()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="a POSIX shell")
def test_a_terminal_opens_at_the_top_with_attn_and_cuda_files_have_colours(page, lab):
    folder, address = lab
    page.goto(address)
    page.get_by_role("heading", name="0. Your first kernel").wait_for()  # which leaves the file browser in lessons/
    page.locator('.jp-FileBrowser-toolbar [data-command="launcher:create"]').click()
    page.locator(".jp-LauncherCard", has_text="Terminal").click()

    def answered():
        page.locator(".xterm").click()
        page.keyboard.type('\necho "$PATH" > draft; mv draft path.txt\n')  # lost until the shell is connected
        return any(folder.rglob("path.txt"))

    until(answered)
    assert sysconfig.get_path("scripts") in (folder / "path.txt").read_text().strip().split(os.pathsep)

    for name in ("kernel.cu", "header.cuh"):
        (folder / name).write_text(f"// {name}\nconstexpr int TILE = 16;\n")
        page.goto(address.replace("/?", f"/lab/tree/{name}?"))
        page.locator(".jp-FileEditor .cm-content", has_text=name).locator("span", has_text="constexpr").wait_for()
