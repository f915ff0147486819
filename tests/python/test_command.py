"""The command's usage."""

import pytest
from support import COMMAND, command, native_backends, run

import isobit


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "isobit info"),
        ("frobnicate", "unknown command 'frobnicate'"),
        ("info --yaml", "unknown option --yaml"),
        ("info -x", "unknown option -x"),
        ("info now", "unexpected argument 'now'"),
        ("verify --report", "--report needs a value"),
        ("exec --report -- true", "--report needs a value"),
        ("audit --output -- true", "--output needs a value"),
        ("explain gemm", "missing"),
        ("explain gemm f8 1 1 1", "choose from f32, f64"),
        ("explain gemm f16 1 1 1", "takes (f32, f64)"),
        ("explain gemm f32 1 1", "takes 3 sizes (M N K), not 2"),
        ("explain gemm f32 1 1 1e3", "'1e3' is not a size"),
        ("explain gemm f32 1 1 99999999999999999999", "past the limit"),
        ("exec --", "missing"),
        ("bench fft", "unknown formula 'fft'"),
        ("matmul a.npy b.npy", "output file is missing"),
    ],
)
def test_bad_usage_exits_with_2(words, message):
    result = command(*words.split(), status=2)
    assert message in result.stderr and not result.stdout


def test_help_version_and_info():
    assert "isobit matmul A.npy" in command("--help").stdout
    assert "usage: isobit verify" in command("verify", "-h").stdout
    assert command("--version").stdout == f"isobit {isobit.__version__}\n"
    info = command("info").stdout
    assert all(backend.claim in info for backend in native_backends().values())


@pytest.mark.linux
def test_output_that_cannot_be_written_is_a_failure():
    assert "No space" in run("sh", "-c", '"$0" info >/dev/full', COMMAND, status=1).stderr
