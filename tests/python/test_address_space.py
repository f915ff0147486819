"""Under a cap on the address space, a call gives its result or MemoryError, and never aborts."""

import re

import pytest
from support import BUILD, python, run

pytestmark = pytest.mark.linux

# Each cap has a forked child, whose pool starts anew. The sweep passes the cap at which a helper's
# stack just fits, and leaves nothing for what that thread allocates next.
SWEEP = """
import os, resource, numpy as np, isobit

x = np.linspace(-1, 1, 1 << 16)
a = x.reshape(256, 256)
with isobit.using(threads=1):
    expected = [isobit.exp(x), isobit.matmul(a, a)]
y, c = np.empty_like(x), np.empty_like(a)
threads = set()
with isobit.using(threads=2):
    for room in range(0, {top}, 4096):
        if not (child := os.fork()):
            status = 1
            try:
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))
                isobit.exp(x, out=y), isobit.matmul(a, a, out=c)
                resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
                if np.array_equal(y, expected[0]) and np.array_equal(c, expected[1]):
                    status = 10 + len(os.listdir("/proc/self/task"))
            except MemoryError:
                status = 11
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (11, 12), (room, status)
        threads.add(status - 10)
assert threads == {{1, 2}}, threads
"""


@pytest.mark.parametrize("top", [400 << 10, pytest.param(8 << 20, marks=pytest.mark.long)])
def test_every_cap_in_steps_of_a_page(top):
    small_stacks = "import os, resource, sys\n" + (
        "resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, resource.RLIM_INFINITY))\n"
        f"os.execv(sys.executable, [sys.executable, '-c', {SWEEP.format(top=top)!r}])"
    )
    python(small_stacks, env={"OPENBLAS_NUM_THREADS": "1"})


def test_the_library_has_no_thread_local_segment(need_program):
    segments = run(need_program("readelf"), "-lW", BUILD / "lib" / "libisobit.so.0").stdout
    assert "LOAD" in segments and not re.search(r"^ +TLS ", segments, flags=re.M)
