"""The package's modules import each other in one direction only."""

import ast
import graphlib

import pytest
from conftest import ROOT


def imported_by(source):
    """Wherever the import stands: in a function, or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = f"opyard.{node.module or ''}".rstrip(".") if node.level else node.module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def require_no_circle(sources):
    """Raises CycleError, which names the modules. `sources` maps a module's name to its text."""

    def module_of(name):
        inner = f"{name}.".split(".")[1]
        return inner if inner in sources or inner == "_core" else "__init__"

    graph = {
        module: {module_of(name) for name in imported_by(text) if name.split(".")[0] == "opyard"}
        for module, text in sources.items()
    }
    graphlib.TopologicalSorter(graph).prepare()


def test_the_package_has_no_import_circle():
    sources = {path.stem: path.read_text() for path in (ROOT / "python/opyard").glob("*.py")}
    assert "_runtime" in sources
    require_no_circle(sources)


@pytest.mark.parametrize(
    "back",
    [
        "from opyard import a",
        "import opyard.a",
        "from . import a",
        "from opyard import Tensor",
        "def f():\n    from opyard.a import g",
        "if TYPE_CHECKING:\n    from .a import G",
    ],
)
def test_every_way_to_close_a_circle_is_found(back):
    sources = {"__init__": "from opyard import a", "a": "from opyard import b", "b": "import os"}
    require_no_circle(sources)
    with pytest.raises(graphlib.CycleError):
        require_no_circle(sources | {"b": back})
