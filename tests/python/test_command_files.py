"""What every subcommand owes its files, its streams and the terminal."""

import bz2
import gzip
import io
import json
import lzma
import os
import re

import gguf_writer as w
import numpy as np
import pytest
from support import COMMAND, command, run

# A colour, its C1 form, a bare C1 byte, a surrogate, an overlong form and half a character.
UNSAFE = b"\x1b[31m\xc2\x9b\x9b\xed\xa0\x80\xc0\x9b\xc3\xa9\xe2\x82"
ESCAPED = r"\x1b[31m\u009b\x9b\xed\xa0\x80\xc0\x9bé\xe2\x82"
WORD = os.fsdecode(UNSAFE)
WRITERS = pytest.mark.parametrize("words", ["rips x.npy -o", "matmul x.npy x.npy -o"])


@pytest.fixture
def folder(tmp_path):
    np.save(tmp_path / "x.npy", [[1.0, 2], [4, 6]])
    return tmp_path


def shell(folder, script, **options):
    return run("sh", "-c", script.replace("isobit", '"$0"'), COMMAND, cwd=folder, **options)


@WRITERS
@pytest.mark.parametrize(
    "output", ["- >>", "/dev/stdout >>", "/dev/fd/3 3>>", "link 3>>", "log >>"]
)
def test_an_open_descriptor_is_appended_to(folder, words, output):
    (folder / "log").write_text("earlier\n")
    (folder / "link").symlink_to("/dev/fd/3")
    shell(folder, f"isobit {words} plain && isobit {words} {output}log")
    assert (folder / "log").read_bytes() == b"earlier\n" + (folder / "plain").read_bytes()
    assert {path.name for path in folder.iterdir()} == {"x.npy", "log", "link", "plain"}


def test_the_output_keeps_its_place_among_others(folder):
    shell(folder, "{ echo a; isobit rips x.npy -o /dev/stdout; echo z; } >log")
    assert (folder / "log").read_text() == "a\ndim,birth,death\n0,0,5\n0,0,inf\nz\n"


def test_a_report_on_the_standard_output_is_json_alone(folder):
    words = "verify", "--backend", "cuda", "--report", "-"
    result = command(*words, cwd=folder, env={"ISOBIT_CUDA": "off"}, status=1)
    assert json.loads(result.stdout)["format"] == "isobit-verify"
    assert "0 paths passed" in result.stderr and not (folder / "-").exists()


def test_a_closed_descriptor_is_an_error(folder):
    result = shell(folder, "isobit rips x.npy -o /dev/fd/7 7>&-", status=1)
    assert "cannot write /dev/fd/7" in result.stderr


def test_a_link_to_a_new_file_is_kept(folder):
    (folder / "in").mkdir()
    (folder / "in" / "link").symlink_to("../new")
    shell(folder, "isobit rips x.npy -o in/link")
    assert (folder / "in" / "link").is_symlink() and "0,0,5" in (folder / "new").read_text()


def test_products_can_be_piped(folder):
    script = "isobit matmul x.npy x.npy -o - | isobit matmul - x.npy -o -"
    cube = np.linalg.matrix_power(np.load(folder / "x.npy"), 3)
    assert (np.load(io.BytesIO(shell(folder, script, text=False).stdout)) == cube).all()


def npz(content):
    np.savez(file := io.BytesIO(), content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("pack", "name"),
    [(gzip.compress, "(.gz)"), (npz, ".npz"), (bz2.compress, "(.bz2)"), (lzma.compress, "(.xz)")],
)
@pytest.mark.parametrize(
    "words",
    [
        "rips in",
        "rips in --format binary",
        "rips in --format dipha",
        "matmul x.npy in -o out",
        "gguf in",
    ],
)
def test_an_archive_is_named(folder, words, pack, name):
    (folder / "in").write_bytes(pack(b"1,2\n3,4\n"))
    assert name in command(*words.split(), cwd=folder, status=1).stderr


def assert_escaped(output):
    text = output.decode()
    assert ESCAPED in text and not re.search("[\0-\b\v-\x1f\x7f-\x9f]", text)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("{}", 2),
        ("info {}", 2),
        ("info --{}", 2),
        ("explain {} f32", 2),
        ("explain gemm f32 {}", 2),
        ("bench {}", 2),
        ("verify --backend {}", 2),
        ("rips x.npy --precision {}", 2),
        ("rips {}", 1),
        ("rips cell", 1),
        ("rips title", 1),
        ("rips x.npy -o {}/out", 1),
        ("matmul {} x.npy -o out", 1),
        ("gguf {}", 1),
        pytest.param("exec {}", 1, marks=pytest.mark.linux),
        pytest.param("matmul x.npy x.npy -o {}", 0, marks=pytest.mark.linux),
    ],
)
def test_a_message_cannot_drive_the_terminal(folder, words, status):
    (folder / "cell").write_bytes(b"1,2\n3," + UNSAFE)
    (folder / "title").write_bytes(UNSAFE)
    assert_escaped(
        command(*words.format(WORD).split(), cwd=folder, status=status, text=False).stderr
    )


@pytest.mark.parametrize("name", ["BACKEND", "ISA", "THREADS", "TRACE"])
def test_nor_can_a_variable(name):
    assert_escaped(command("info", env={f"ISOBIT_{name}": WORD}, text=False).stderr)


def test_nor_can_the_path_of_a_library():
    variables = {"ISOBIT_BLAS_LIBRARY": WORD, "ISOBIT_FIDELITY": "envelope"}
    assert_escaped(command("info", env=variables, text=False).stdout)
    record = json.loads(command("info", "--json", env=variables, text=False).stdout.decode())
    assert ESCAPED in record["backends"]["blas"]["detail"]


def test_nor_can_a_listing(folder):
    filler = b"x" * len(UNSAFE)
    content = w.build([w.entry("key", w.STRING, filler.decode())]).replace(filler, UNSAFE)
    (folder / "in").write_bytes(content.replace(b"key", b"\x9b2J"))
    assert_escaped(command("gguf", folder / "in", text=False).stdout)
