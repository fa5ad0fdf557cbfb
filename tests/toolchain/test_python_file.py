"""What one user's file imports never reaches another's."""

import importlib
import py_compile
import sys
from pathlib import Path

import pytest

from attn_numba.toolchain.python_file import UserFile

LAYOUTS = {
    "a module": ("impl.py", "import impl\nvalue = lambda: impl.VALUE"),
    "a package": ("impl/__init__.py", "from impl import VALUE\nvalue = lambda: VALUE"),
    "a plain folder": ("impl/inner.py", "from impl.inner import VALUE\nvalue = lambda: VALUE"),
    "imported when called": ("impl.py", "def value():\n    import impl\n    return impl.VALUE"),
    "a folder put on the path": (
        "lib/impl.py",
        "import sys, os\nsys.path.insert(0, os.path.dirname(__file__) + '/lib')\n"
        "value = lambda: __import__('impl').VALUE",
    ),
}


@pytest.mark.parametrize(("helper", "text"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_file_keeps_its_own_helper(tmp_path, monkeypatch, helper, text):
    folders = [tmp_path.resolve() / name for name in ("one", "two")]
    for folder in folders:
        (folder / helper).parent.mkdir(parents=True)
        (folder / helper).write_text(f"VALUE = {folder.name!r}")
        (folder / "kernel.py").write_text(text)
    monkeypatch.chdir(folders[0])
    monkeypatch.setattr(sys, "path", path := ["", *sys.path])  # as under `python -m`
    files, before, values = [UserFile(folder / "kernel.py") for folder in folders], list(path), []
    for file in files * 2:
        with file.imports():
            values.append(file.module.value())
    assert values == ["one", "two"] * 2
    assert sys.path == before and "impl" not in sys.modules


def test_a_library_is_imported_once_and_a_helper_keeps_its_state(tmp_path):
    (tmp_path / "calls.py").write_text("seen = []")
    (tmp_path / "kernel.py").write_text(
        "import wave\ndef count():\n    import calls\n    calls.seen += [1]\n    return calls.seen"
    )
    sys.modules.pop("wave", None)
    file = UserFile(tmp_path.resolve() / "kernel.py")
    count = file.imports()(file.module.count)
    assert (len(count()), len(count())) == (1, 2) and sys.modules["wave"] is file.module.wave


@pytest.mark.parametrize(("helper", "text"), list(LAYOUTS.values())[:4], ids=list(LAYOUTS)[:4])
def test_a_module_of_the_host_does_not_take_the_place_of_a_helper(tmp_path, monkeypatch, helper, text):
    for name in ("host", "user"):
        (tmp_path / name / helper).parent.mkdir(parents=True)
        (tmp_path / name / helper).write_text(f"VALUE = {name!r}")
    (tmp_path / "user/kernel.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "host")
    hosts = importlib.import_module("impl")
    try:
        file = UserFile(tmp_path.resolve() / "user/kernel.py")
        assert file.imports()(file.module.value)() == "user"
    finally:
        assert sys.modules.pop("impl") is hosts


@pytest.mark.parametrize(("helper", "text"), LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("damaged", [False, True])
def test_bytecode_that_is_stale_or_damaged_is_not_used(tmp_path, helper, text, damaged):
    (source := tmp_path / helper).parent.mkdir(exist_ok=True)
    source.write_text("VALUE = 'old'")
    bytecode = Path(py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH))
    bytecode.write_bytes(bytecode.read_bytes()[: 20 if damaged else None])
    source.write_text("VALUE = 'new'", encoding="utf-16")
    (tmp_path / "kernel.py").write_text(text)
    file = UserFile(tmp_path.resolve() / "kernel.py")
    assert file.imports()(file.module.value)() == "new"


def test_a_file_that_fails_leaves_nothing_behind(tmp_path):
    (tmp_path / "impl.py").touch()
    (tmp_path / "kernel.py").write_text("import impl\n1 / 0")
    with pytest.raises(ZeroDivisionError):
        UserFile(tmp_path.resolve() / "kernel.py")
    assert "impl" not in sys.modules and str(tmp_path.resolve()) not in sys.path


def test_a_library_in_a_folder_that_a_file_adds_is_not_imported_twice(tmp_path, monkeypatch):
    (tmp_path / "site/only_once-1.0.dist-info").mkdir(parents=True)
    (tmp_path / "site/only_once.py").touch()
    (tmp_path / "kernel.py").write_text(f"import sys\nsys.path.append({str(tmp_path / 'site')!r})\nimport only_once")
    monkeypatch.setattr(sys, "path", list(sys.path))
    first, second = (UserFile(tmp_path.resolve() / "kernel.py").module for _ in range(2))
    assert first.only_once is second.only_once is sys.modules.pop("only_once")
    assert str(tmp_path / "site") in sys.path
