"""Import someone's own Python file, as it is on disk at this moment."""

import linecache
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from attn_numba.toolchain.sources import read_source


class _FreshLoader(SourceFileLoader):
    """Reads any encoding, and has no bytecode cache, which misses a second edit made within a second."""

    def get_code(self, fullname: str) -> CodeType:
        text = read_source(Path(self.path))
        # The simulator reads a kernel's source from linecache, which keeps an entry that has no time stamp.
        linecache.cache[self.path] = (len(text), None, [line + "\n" for line in text.split("\n")], self.path)
        return compile(text, self.path, "exec", dont_inherit=True)


def import_file(file: Path) -> ModuleType:
    """Run the file as a module that can import its neighbours."""
    folder = str(file.parent)
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that a neighbour called random.py breaks nothing
    loaders = (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FreshLoader, [".py"])
    sys.path_importer_cache[folder] = FileFinder(folder, *loaders)

    name = "attn_answer"
    spec = spec_from_file_location(name, file, loader=_FreshLoader(name, str(file)))
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
