"""Import someone's own Python file, as it is on disk at this moment."""

import linecache
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from attn_numba.toolchain.sources import read_source

_PACKAGE = Path(__file__).parents[1]
_HOMES = (_PACKAGE, _PACKAGE.resolve(), Path(linecache.__file__).parent, Path(sys.base_prefix, "DLLs"))


def is_installed(place: str | Path) -> bool:
    """Whether a file or folder is Python's, an installed library's or this package's, and so not the user's own."""
    path = Path(place)
    in_a_site = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_a_site or any(map(path.is_relative_to, _HOMES))


class _FreshLoader(SourceFileLoader):
    """Reads any encoding, and has no bytecode cache, which may be damaged, or miss two edits within a second."""

    def get_code(self, fullname: str) -> CodeType:
        text = read_source(Path(self.path))
        # The simulator reads a kernel's source from linecache, which keeps an entry that has no time stamp.
        linecache.cache[self.path] = (len(text), None, [line + "\n" for line in text.split("\n")], self.path)
        return compile(text, self.path, "exec", dont_inherit=True)


class UserFile:
    """A file that has been run as a module. What it imports from beside it is its own, and no other file's."""

    def __init__(self, file: Path) -> None:
        name = "attn_answer"
        spec = spec_from_file_location(name, file, loader=_FreshLoader(name, str(file)))
        assert spec and spec.loader
        self.module = module_from_spec(spec)
        self._modules = {name: self.module}
        self._libraries = [entry for entry in sys.path if Path(entry).resolve() not in (Path.cwd(), file.parent)]
        # Its folder comes after what is installed, so that a neighbour called random.py breaks nothing.
        installed = [entry for entry in self._libraries if is_installed(entry) or _holds_libraries(entry)]
        self._path = list(dict.fromkeys([*installed, str(file.parent), *sys.path]))
        sys.path_importer_cache.pop(str(file.parent), None)  # its listing may be from before a neighbour was made
        self._neighbours = {path.stem for path in file.parent.glob("*") if path.suffix == ".py" or _is_package(path)}
        with self.imports():
            spec.loader.exec_module(self.module)

    @contextmanager
    def imports(self) -> Iterator[None]:
        """The file's own modules can be imported only inside this block, so call its functions there."""
        path, hidden = sys.path, self._hide_namesakes()
        before = set(sys.modules)
        sys.path = list(self._path)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        sys.modules.update(self._modules)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            # Installed libraries stay, and so does their folder: many cannot be imported a second time.
            installed = [entry for entry in sys.path if entry not in self._path and _holds_libraries(entry)]
            self._path, self._libraries, new = sys.path, self._libraries + installed, sys.modules.keys() - before
            own = {name for name in new if "." not in name and self._owns(sys.modules[name])}
            self._modules = {name: sys.modules.pop(name) for name in new if name.partition(".")[0] in own}
            sys.modules.update(hidden)
            sys.path = path + installed if installed else path

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """As one of `sys.meta_path`: whatever is the user's is read afresh, in packages and other folders too."""
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and not is_installed(spec.origin):
            spec.loader = _FreshLoader(name, spec.origin)
        return spec

    def _hide_namesakes(self) -> dict[str, ModuleType]:
        """Take out of `sys.modules` what this process has imported under the name of one of the file's modules."""
        loaded = (name for name in self._neighbours & sys.modules.keys() if name != "__main__")
        names = {name for name in loaded if not all(map(is_installed, _places(sys.modules[name])))}
        names |= self._modules.keys() & sys.modules.keys()
        inside = [name for name in sys.modules if name.partition(".")[0] in names] if names else []
        return {name: sys.modules.pop(name) for name in inside}

    def _owns(self, module: object) -> bool:
        """Whether it was found in the file's folder, or in one that the file put on the path."""
        folders = {Path(entry).resolve() for entry in self._path if entry not in self._libraries}
        return module is self.module or any(Path(place).parent.resolve() in folders for place in _places(module))


def _places(module: object) -> list[str]:
    return list(getattr(module, "__path__", None) or filter(None, [getattr(module, "__file__", None)]))


def _is_package(path: Path) -> bool:
    return path.name.isidentifier() and any(path.glob("*.py"))


def _holds_libraries(folder: str) -> bool:
    return any(Path(folder).glob("*.dist-info"))
