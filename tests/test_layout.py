"""The folders, and the direction of the imports between them."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each layer, and those below it that it may import. Every one may import `wire`.
MAY_IMPORT = {
    "tocsin/cli": {"maintenance", "server", "http", "actors", "persistence", "client", "senders"},
    "tocsin/maintenance": {"server", "http", "actors", "persistence", "senders"},
    "tocsin/server": {"http", "actors", "persistence", "senders"},
    "http": {"actors", "persistence", "senders"},
    "actors": {"persistence", "senders"},
    "tocsin/senders": set(),
    "persistence": set(),
    "tocsin/client": set(),
    "tocsin/wire": set(),
}


def imported(path):
    """The first name after `tocsin.` in each of the file's imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "tocsin" and name[1:])


def test_http_is_no_package_that_could_shadow_the_standard_librarys():
    assert (ROOT / "http" / "api" / "routes.py").exists()
    assert not (ROOT / "http" / "__init__.py").exists()


@pytest.mark.parametrize("layer", sorted(MAY_IMPORT))
def test_imports_point_one_way(layer):
    files = list((ROOT / layer).rglob("*.py"))
    allowed = MAY_IMPORT[layer] | {Path(layer).name, "wire", "__version__"}
    assert files
    assert [(path, name) for path in files for name in set(imported(path)) - allowed] == []
