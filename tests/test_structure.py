"""What import-linter's layers leave open: circles inside a room, and one name for two things."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from attn_numba.workshop import PACKAGE


def test_no_modules_import_each_other_at_run_time():
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("attn_numba", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100  # a circle raises, and is named


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(path.name)
    shared = {name: files for name, files in homes.items() if len(files) > 1}
    assert shared == {"Tiling": ["v7_registers.py", "tiling.py"]}  # one thing, which each of the two rungs has
