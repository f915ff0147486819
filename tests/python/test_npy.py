"""`isobit matmul`, with its reader and writer."""

import io
import resource
import signal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from support import assert_same_bits, command, reference, uniform


def npy(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def multiply(folder, a, b, **options):
    (folder / "a.npy").write_bytes(a)
    (folder / "b.npy").write_bytes(b)
    return command("matmul", "a.npy", "b.npy", "-o", "c.npy", cwd=folder, **options)


EYE = npy(np.eye(2))
STORAGE = st.tuples(
    st.sampled_from(["<f4", ">f4", "<f8", ">f8"]),
    st.sampled_from("CF"),
    st.sampled_from([(1, 0), (2, 0), (3, 0)]),
)


@settings(max_examples=300)
@given(
    mutually_broadcastable_shapes(
        signature=np.matmul.signature, max_dims=3, min_side=0, max_side=4
    ),
    st.tuples(STORAGE, STORAGE),
)
def test_whatever_numpy_writes(tmp_path_factory, shapes, storages):
    folder = tmp_path_factory.getbasetemp()
    arrays, files = [], []
    for shape, (dtype, order, version) in zip(shapes.input_shapes, storages, strict=True):
        arrays.append(uniform(shape, seed=len(files)).astype(dtype, order))
        files.append(npy(arrays[-1], version))
    multiply(folder, *files)
    assert_same_bits(np.load(folder / "c.npy"), np.asarray(reference(*arrays)))


def test_large_files_and_pipes(tmp_path):
    a, b = uniform((700, 900)), uniform((900, 30))
    (tmp_path / "b.npy").write_bytes(npy(b))
    words = "matmul", "/dev/stdin", tmp_path / "b.npy", "--output=/dev/stdout"
    result = command(*words, input=npy(a), text=False)
    assert_same_bits(np.load(io.BytesIO(result.stdout)), reference(a, b))
    assert b"(700, 30) f64, by backend=" in result.stderr


def test_headers_from_other_writers(tmp_path):
    header = '{"shape":(2L,2L),\n"fortran_order":False,"descr":"=f8"}'
    multiply(tmp_path, with_header(header, np.arange(4.0).tobytes()), EYE)
    assert np.load(tmp_path / "c.npy").tolist() == [[0, 1], [2, 3]]


def shaped(shape):
    return with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}, }}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *[
            (npy(np.zeros(2, dtype)), f"the dtype is {np.dtype(dtype).name} (")
            for dtype in ("i8", "u1", "f2", "c8", "?", "O", "M8")
        ],
        (npy(np.zeros(2, "U3")), "the dtype is str"),
        (npy(np.zeros(2, [("温度", "f4")]), (3, 0)), "structured"),
        (b"", "not a .npy file"),
        (b"1,2\n3,4\n", "not a .npy file"),
        (b"PK\x03\x04rest", ".npz"),
        (b"\x93NUMPY\x09\x00", "version 9.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "limit of 1 MiB"),
        (EYE[:30], "ends within the header"),
        (EYE[:-1], "ends within the data"),
        (shaped((2**20, 2**20)), "ends within the data"),
        (shaped((2**40, 2**40)), "past the limit"),
        (shaped((0, 10**30)), "past the limit"),
        (shaped((1,) * 65), "more than 64 dimensions"),
        (shaped((-1, 2)), "expected a size"),
        (with_header("{'descr': '<f8'}"), "expected descr, fortran_order and shape"),
        (with_header("{'descr': '\x1b[2J'}"), "expected a dtype"),
        (npy(np.ones((2, 3))), "(2, 3) and (2, 2) differ in their inner size"),
        (npy(np.array(1.0)), "scalar"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_the_old_output_stays(tmp_path, content, message):
    (tmp_path / "c.npy").write_text("precious")
    assert message in multiply(tmp_path, content, EYE, status=1).stderr
    assert (tmp_path / "c.npy").read_text() == "precious"


def test_a_result_past_memory_is_refused(tmp_path):
    result = multiply(tmp_path, shaped((2**23, 0)), shaped((0, 2**23)), status=1)
    assert "no memory" in result.stderr


def test_a_missing_file_or_folder_is_named(tmp_path):
    assert "x.npy: No such file" in command("matmul", "x.npy", "y", "-o", "z", status=1).stderr
    (tmp_path / "c.npy").mkdir()
    assert "cannot write c.npy" in multiply(tmp_path, EYE, EYE, status=1).stderr


@pytest.mark.parametrize(("action", "status"), [(signal.SIG_IGN, 1), (signal.SIG_DFL, -25)])
def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path, action, status):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, action)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    (tmp_path / "c.npy").write_text("precious")
    big = npy(np.eye(50))
    multiply(tmp_path, big, big, status=status, preexec_fn=limit_file_size)
    assert (tmp_path / "c.npy").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npy", "b.npy", "c.npy"]


def test_replacing_keeps_the_link_and_the_mode(tmp_path):
    target = tmp_path / "target"
    target.touch(0o640)
    (tmp_path / "c.npy").symlink_to(target)
    multiply(tmp_path, EYE, EYE)
    assert (tmp_path / "c.npy").is_symlink() and target.stat().st_mode & 0o777 == 0o640
    assert np.load(target).tolist() == [[1, 0], [0, 1]]
