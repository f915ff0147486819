"""When the package imports, and in which direction."""

from pathlib import Path

import pytest
from support import python

HERE = Path(__file__).parent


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
