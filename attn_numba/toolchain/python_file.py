"""Import someone's own Python file, as it is on disk at this moment."""

import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType

from attn_numba.toolchain.sources import read_source


class _FreshLoader(SourceFileLoader):
    """Reads any encoding, and has no bytecode cache, which misses a second edit made within a second."""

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
        self._folder, self._modules = str(file.parent), {name: self.module}
        # Its folder comes after the libraries, so that a neighbour called random.py breaks nothing.
        self._libraries = [entry for entry in sys.path if Path(entry).resolve() not in (Path.cwd(), file.parent)]
        self._path = list(dict.fromkeys([*self._libraries, self._folder, *sys.path]))
        with self.imports():
            spec.loader.exec_module(self.module)

    @contextmanager
    def imports(self) -> Iterator[None]:
        """The file's own modules can be imported only inside this block, so call its functions there."""
        path, before = sys.path, set(sys.modules) - self._modules.keys()
        loaders = (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FreshLoader, [".py"])
        sys.path, sys.path_importer_cache[self._folder] = list(self._path), FileFinder(self._folder, *loaders)
        sys.modules.update(self._modules)
        try:
            yield
        finally:
            # Installed libraries stay, and so does their folder: many cannot be imported a second time.
            installed = [
                entry for entry in sys.path if entry not in self._path and any(Path(entry).glob("*.dist-info"))
            ]
            self._path, self._libraries, new = sys.path, self._libraries + installed, sys.modules.keys() - before
            own = {name for name in new if "." not in name and self._owns(sys.modules[name])}
            self._modules = {name: sys.modules.pop(name) for name in new if name.partition(".")[0] in own}
            sys.path = path + installed if installed else path

    def _owns(self, module: object) -> bool:
        """Whether it was found in the file's folder, or in one that the file put on the path."""
        folders = {Path(entry).resolve() for entry in self._path if entry not in self._libraries}
        places = getattr(module, "__path__", None) or filter(None, [getattr(module, "__file__", None)])
        return module is self.module or any(Path(place).parent.resolve() in folders for place in places)
