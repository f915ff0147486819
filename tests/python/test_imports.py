"""When the package imports, and in which direction."""

import ast
import graphlib
from pathlib import Path

import pytest
from support import ROOT, python

HERE = Path(__file__).parent


def sources():
    """Each module's syntax tree, by its name."""
    folder = ROOT / "python"
    return {
        ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"): (
            ast.parse(path.read_text())
        )
        for path in (folder / "isobit").rglob("*.py")
    }


def imported_by(module, tree, modules):
    """Those of `modules` that it names in any import, or as the text that it gives to `load`; and
    the packages around them, unless it is inside those itself."""
    named = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            named |= {it.name for it in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            inner = (f"{node.module}.{it.name}" for it in node.names)
            named |= {it if it in modules else node.module for it in inner}
        elif isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "load":
            named |= {it.value for it in node.args if isinstance(it, ast.Constant)}
    around = {
        package
        for package in modules
        if any(f"{name}".startswith(f"{package}.") for name in named)
        and not f"{module}.".startswith(f"{package}.")
    }
    return (named | around) & set(modules)


def check_for_cycles(trees):
    graph = {module: imported_by(module, tree, trees) for module, tree in trees.items()}
    graphlib.TopologicalSorter(graph).prepare()


def test_imports_form_no_cycle():
    check_for_cycles(sources())


@pytest.mark.parametrize(
    "line",
    [
        "def late(): from isobit.native import get_dll",
        "if TYPE_CHECKING: from isobit import quant",
        "def late(): load('isobit.torch._tensors')",
        "import isobit",
    ],
)
def test_a_planted_cycle_is_found(line):
    with pytest.raises(graphlib.CycleError):
        check_for_cycles(sources() | {"isobit._errors": ast.parse(line)})


def test_no_function_imports_but_through_the_guard_against_forks():
    for module, tree in sources().items():
        for function in (it for it in ast.walk(tree) if isinstance(it, ast.FunctionDef)):
            for node in ast.walk(function):
                assert not isinstance(node, ast.Import | ast.ImportFrom), (module, node.lineno)
        if module != "isobit._imports":
            attributes = {it.attr for it in ast.walk(tree) if isinstance(it, ast.Attribute)}
            # Up to Python 3.11, a cached property holds one lock for all instances.
            assert not attributes & {"import_module", "cached_property"}, module


def test_first_calls_import_nothing_that_a_fork_does_not_wait_for():
    code = """
import concurrent.futures, sys, warnings
from array_calls import CALLS, X, others
from isobit import _imports

class Witness:
    def find_spec(self, name, path, target=None):
        caller = sys._getframe(1)
        while caller and caller.f_code.co_name != "_find_and_load":
            caller = caller.f_back
        if caller:  # else the module is only looked for
            (guarded if _imports._busy_threads else unguarded).append(name)

guarded, unguarded = [], []
warnings.simplefilter("ignore")
pool = concurrent.futures.ThreadPoolExecutor(2)
sys.meta_path.insert(0, Witness())
for call in CALLS.values():
    call(X), call(list(X))
others(pool)
assert "isobit._calls" in guarded and not unguarded, unguarded
"""
    python(code, cwd=HERE)


@pytest.mark.parametrize(
    ("module", "call"),
    [("isobit._calls", "isobit.exp([1.0])"), ("colorsys", "_imports.require('colorsys', 'wave')")],
)
def test_a_child_forked_during_another_thread_s_import_makes_the_same_call(module, call):
    python(f"""
import os, signal, sys, threading, time, isobit
from importlib.machinery import PathFinder
from isobit import _imports

inside, forking = threading.Event(), threading.Event()

class Slow:
    def find_spec(self, name, path, target=None):
        if name != "{module}":
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        def slowly(module):
            inside.set(), forking.wait(), time.sleep(0.2), execute(module)
        spec.loader.exec_module = slowly
        return spec

sys.meta_path.insert(0, Slow())
threading.Thread(target=lambda: {call}).start()
assert inside.wait(60)
forking.set()
if not os.fork():
    signal.alarm(20)
    {call}
    os._exit(0)
assert os.wait()[1] == 0
""")


def test_gpr_is_imported_on_first_use():
    python("import isobit; isobit.gpr.read")
