"""`isobit audit`. Most of the programs are shell scripts that vary on purpose."""

import gzip
import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from exec_support import single_factors
from isobit_audit.differences import describe
from support import COMMAND, run

import isobit

pytestmark = pytest.mark.linux
INSTALLED = Path(sys.executable).with_name("isobit")
RUNS = len(single_factors()) + 2
ONE_THREAD = '[ "$MKL_NUM_THREADS" = 1 ]'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Gives the audit's temporary folder, and moves to an empty one."""
    for name in ("work", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("ISOBIT_PYTHON", sys.executable)
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    return tmp_path / "tmp"


def audit(script, *options, start=COMMAND, **settings):
    return run(start, "audit", *options, "--", "sh", "-c", script, **{"input": "", **settings})


def tree():
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_text()

    return {it: (content(it), it.lstat().st_mode) for it in Path().rglob("*")}


def kept(scratch, name):
    return sorted(it.read_text() for it in scratch.glob(f"*/run-*/files/**/{name}"))


@pytest.mark.parametrize("start", [COMMAND, INSTALLED], ids=["built", "installed"])
def test_the_same(start, scratch):
    result = audit("echo ran >>log; echo 1.5", start=start)
    assert f"SAME in two runs here, and on {RUNS - 2} simulated machines" in result.stdout
    assert "Not simulated:\n  an architecture other than" in result.stdout
    assert result.stderr.startswith(f"isobit audit: the program will run up to {RUNS} times")
    assert f"[{RUNS}/{RUNS}]" in result.stderr and Path("log").read_text() == "ran\n" * RUNS
    assert not list(scratch.iterdir())


def test_a_numpy_program_varies_until_it_has_the_drop_in(need):
    need("avx2" in isobit.hardware().isas, "AVX2, to simulate machines that differ")
    code = """
import numpy as np
a = np.random.default_rng(0).random((90, 90), np.float32)
np.save("result.npy", np.exp(a @ a / 99))
"""
    words = "--output", "result.npy", "--", sys.executable, "-c", code
    found = run(COMMAND, "audit", "--plain", *words, status=1, input="").stdout
    assert set(re.findall(r"DIFFERS with (.*?):", found)) >= {"OpenBLAS's kernels", "NumPy's loops"}
    assert "DIFFERS with libm" not in found and "Run it under `isobit exec --`" in found
    assert re.search(r"result.npy: element \[\d+, \d+\]\n.*\n.*\n.* the worst by \d", found)
    assert "SAME" in run(COMMAND, "audit", *words, input="").stdout


def test_it_names_the_factor_the_place_and_the_size(scratch):
    found = audit(f"echo a; {ONE_THREAD} && echo x 2.5 || echo x 2.0", status=1).stdout
    assert re.findall("DIFFERS.*", found) == ["DIFFERS with the thread count: 1 thread"]
    assert "the standard output: line 2, column 5" in found and "by 0.5 (relative 0.2)" in found
    assert "isobit exec --pin" in found
    assert sorted(it.read_text()[-4:] for it in scratch.glob("*/*/stdout")) == ["2.0\n", "2.5\n"]
    audit("echo $MKL_NUM_THREADS", "--pin")


def test_it_says_what_escaped():
    code = "import ctypes; ctypes.CDLL('libm.so.6').y1()"
    assert "calls to libm: y1 (1)" in audit(f'{sys.executable} -S -c "{code}"').stdout


@pytest.mark.parametrize("steady", ["false", ONE_THREAD])
def test_a_program_that_differs_from_run_to_run(steady):
    found = audit(f"{steady} || echo $$", status=1).stdout
    assert re.findall("DIFFERS.*?,", found)[0] == "DIFFERS from run to run,"
    assert ("points to the thread count" in found) == ("--pin" in found) == (steady != "false")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo no luck >&2; exit 3", "fails on this machine.\n  exit status 3\n  | no luck"),
        ("kill -KILL $$", "signal 9"),
        ("mkdir once", "fails in its second run"),
        (f"! {ONE_THREAD}", "FAILED with the thread count: 1 thread"),
    ],
)
def test_a_program_that_fails(script, expected):
    found = audit(script, status=1).stdout
    assert expected in found and "DIFFERS" not in found and "SAME" not in found


@pytest.mark.parametrize("options", [[], ["--plain"]])
def test_a_missing_program(options):
    found = run(COMMAND, "audit", *options, "nonesuch", status=1, input="").stdout
    assert "FAILED" in found and "cannot run nonesuch" in found


def test_an_output_that_was_not_written_is_no_success():
    Path("stale").write_text("old")
    found = audit("echo 1 >new", "--output=stale", "--output=new", "--output=typo", status=1).stdout
    assert "did not write what --output names.\n  stale\n  typo\n" in found


def test_folders_are_compared_by_their_files():
    script = f"mkdir -p out/in; echo 1 >out/in/a; ! {ONE_THREAD} || touch out/b"
    found = audit(script, "--output", "out", status=1).stdout
    assert "out/b: it is there only in this run" in found and not Path("out").exists()


DESTRUCTIVE = """
cat out/log out/gone/a out/linked >out/sum; echo more >>out/log; echo new >out/linked
rm -r out/gone out/link; echo file >out/gone; mkdir out/link; chmod 600 out/log
"""


@pytest.fixture
def before():
    Path("out/gone/empty").mkdir(parents=True)
    for name in ("out/log", "out/gone/a", "elsewhere"):
        Path(name).write_text(name)
    Path("out/link").symlink_to("nowhere")
    Path("out/linked").symlink_to("../elsewhere")
    return tree()


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("echo $$", 1), ("rm -r out; false", 1)])
def test_every_run_starts_from_the_same_files_and_none_is_lost(before, ending, status):
    audit(DESTRUCTIVE + ending, "--output", "out", status=status)
    assert tree() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_loses_no_file(before, scratch, tmp_path, number):
    os.mkfifo(tmp_path / "ready")
    script = f"{DESTRUCTIVE} echo >../ready; exec sleep 60"
    words = COMMAND, "audit", "--output", ".", "sh", "-c", script
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        (tmp_path / "ready").read_text()
        process.send_signal(number)
    assert process.returncode == -number and tree() == before
    assert kept(scratch, "sum") == ["out/logout/gone/aelsewhere"]


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("mv inbox/x.csv done/", 1),
        ("mv inbox/x.csv done/; false", 1),
        ("mv inbox/x.csv done/; kill $PPID; exec sleep 60", -signal.SIGTERM),
        ("mv inbox/x.csv done/ || echo only >done/x.csv", 0),
        ("touch done/a; mkdir once || { mv inbox/x.csv done/; false; }", 1),
    ],
)
def test_a_file_moved_into_an_output_is_kept(scratch, script, status):
    for name in ("inbox", "done"):
        Path(name).mkdir()
    Path("inbox/x.csv").write_text("only\n")
    found = audit(script, "--plain", "--output", "done", status=status).stdout
    assert kept(scratch, "x.csv") == ["only\n"] and not list(Path("done").iterdir())
    assert f"are in:\n  {next(scratch.iterdir())}\n" in found


def test_a_file_that_cannot_be_copied_is_not_removed():
    Path("large").write_text("x" * 100_000)
    script = f"ulimit -f 64; {COMMAND} audit --plain --output moved mv large moved"
    assert "not every --output is put back" in run("sh", "-c", script, status=1, input="").stderr
    assert Path("moved").read_text() == "x" * 100_000


@pytest.mark.parametrize("name", ["ckpt/w.txt", "ckpt/next/w.txt", "dangling"])
def test_links_out_of_an_output_are_followed(name):
    for folder in ("results", "store", "further"):
        Path(folder).mkdir()
        Path(folder, "w.txt").write_text("old")
    links = {
        "results/ckpt": "../store",
        "results/dangling": "../absent",
        "results/loop": "loop",
        "store/next": "../further",
        "further/back": "../results",
    }
    for link, target in links.items():
        Path(link).symlink_to(target)
    before = tree()
    found = audit(f"echo $$ >results/{name}", "--plain", "--output", "results", status=1).stdout
    assert "DIFFERS from run to run" in found and tree() == before


def test_a_link_to_the_temporary_folder_is_refused(tmp_path):
    Path("up").symlink_to(tmp_path)
    assert "work/up, to " in audit("touch ran", "--output", ".", status=2).stderr
    assert not Path("ran").exists()


def test_a_new_link_out_of_an_output_is_named():
    Path("store").mkdir()
    script = "mkdir out; ln -s ../store out/ckpt; ln -s . out/inner"
    assert "with --output.\n  out/ckpt\n\n" in audit(script, "--plain", "--output", "out").stdout


@pytest.mark.parametrize(
    ("start", "on_term", "number"),
    [
        ("", "echo late >out; exit", signal.SIGINT),
        ("timeout 60", "echo late >out; exit", signal.SIGTERM),
        ("", "", signal.SIGHUP),
        ("", "echo late >out; exit", None),
    ],
    ids=["Ctrl-C", "in another group", "deaf to TERM", "left behind"],
)
def test_no_process_outlives_its_run(start, on_term, number):
    Path("out").write_text("old")
    for name in ("alive", "ready"):
        os.mkfifo(name)
    Path("inner").write_text(
        f"trap '{on_term}' TERM; exec 3>alive; echo new >out; echo >ready; sleep 60 & wait"
    )
    alive = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    script = f"{start} sh inner & " + ("wait" if number else "cat ready; false")
    words = COMMAND, "audit", "--plain", "--output", "out", "sh", "-c", script
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        if number:
            Path("ready").read_text()
            os.killpg(process.pid, number)
    assert process.returncode == (-number if number else 1)
    assert os.read(alive, 1) == b""  # it raises while a process holds the other end
    os.close(alive)
    assert Path("out").read_text() == "old"


def test_its_own_log_may_lie_among_the_outputs():
    run("sh", "-c", f"{COMMAND} audit --output . sh -c 'echo 1 >a' >log 2>&1", input="")
    assert "[1/" in Path("log").read_text() and "SAME" in Path("log").read_text()


def test_each_run_gets_the_standard_input():
    assert "200,000 bytes of standard output" in audit("cat", input="x" * 200_000).stdout
    assert "4 bytes of standard" in run("sh", "-c", f"yes | {COMMAND} audit head -n 2").stdout
    with subprocess.Popen([COMMAND, "audit", "true"], stdin=subprocess.PIPE) as silent:
        assert silent.wait(120) == 0


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--what true",
        "--plain --pin true",
        "--output= true",
        "--output /dev/null true",
        "--output .. true",
    ],
)
def test_bad_usage(words):
    run(COMMAND, "audit", *words.split(), status=2)


def test_without_python():
    result = audit("true", status=1, env={"ISOBIT_PYTHON": "nonesuch"})
    assert "audit needs Python" in result.stderr


def saved(save, array):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "c16", "i2", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_the_place_in_an_array(dtype, order):
    a = np.ones((70, 50), dtype, order)
    b = a.copy(order)
    b[40, 3], b[69, 49] = 2, 5
    place, *_, size = describe(saved(np.save, a), saved(np.save, b))
    assert place == "element [40, 3]"
    assert size == "2 numbers differ: the first by 1 (relative 0.5), the worst by 4 (relative 0.8)"


@pytest.mark.parametrize(
    ("a", "b", "place"),
    [
        (b"a\nb\n", b"a\n", "line 2, column 1"),
        (b"a\n", b"a\r\n", "line 1, column 2"),
        (b"\0\1\2", b"\0\1\3", "offset 2 (1 byte in all)"),
        (b"\xff", b"\xff\xff", "offset 1"),
        (b"\x93NUMPY?", b"\x93NUMPY!", "offset 6"),
        (gzip.compress(b"1", mtime=1), gzip.compress(b"1", mtime=2), "only gzip's date"),
        (gzip.compress(b"1", mtime=1), gzip.compress(b"2", mtime=1), "once unpacked, line 1"),
        (saved(np.savez, [1.0, 2]), saved(np.savez, [1.0, 3]), "member 'arr_0.npy', element [1]"),
        (saved(np.save, [1.0]), saved(np.save, [1.0, 3]), "the array's type or shape"),
        (saved(np.save, ["a"]), saved(np.save, ["b"]), "offset 128"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_the_place_in_other_files(a, b, place):
    assert describe(a, b)[0].startswith(place)
