"""isobit rips, on files as people save them."""

import io

import numpy as np
import pytest
from support import command, uniform

from isobit import topology

ROWS = [["0.5", "-1.25"], ["2.125", "0"], ["1", "1.75"], ["-0.75", "0.5"], ["1e-1", "-3"]]


def table(separator=",", end="\n", mark=".", cell="{}"):
    return "".join(separator.join(cell.format(c.replace(".", mark)) for c in r) + end for r in ROWS)


def as_csv(barcode):
    digits = 9 if barcode.diagrams[0].dtype == np.float32 else 17
    bars = [(dim, *bar) for dim, diagram in enumerate(barcode.diagrams) for bar in diagram.tolist()]
    return "dim,birth,death\n" + "".join(f"{k},{b:.{digits}g},{d:.{digits}g}\n" for k, b, d in bars)


@pytest.fixture
def rips(tmp_path):
    def run(content, *options, status=0):
        if isinstance(content, np.ndarray):
            np.save(file := io.BytesIO(), content)
            content = file.getvalue()
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        return command("rips", tmp_path / "in", *options, status=status, errors="replace")

    return run


@pytest.mark.parametrize(
    "text",
    [
        *(table(separator) for separator in (",", ";", "\t", " ", "   ", ", ", " ; ", " \t")),
        *(table(end=end) for end in ("\r\n", "\r", "\n\n", ",\n", ",\r\n,,\r\n", " \n")),
        *(table(separator, mark=",") for separator in (";", "\t", " ")),
        table(cell='"{}"'),
        table(cell='"{}"', mark=","),
        table(cell="{:>8}", separator=""),
        table().strip(),
        "\ufeff" + table(),
        "\ufeffx,y\n" + table(),
        "x1;x2\r\n" + table(";", "\r\n", ","),
        "Run 5, taken on 3 May 2024\n\nx (mm),y (mm)\n" + table(),
        "2024 survey of the site,\n,\n" + table(),
        "sep=;\n" + table(";"),
        "# 5 2\n" + table() + "# the end\n",
    ],
)
def test_any_dialect_gives_the_same_bars(rips, text):
    assert rips(text).stdout == as_csv(topology.rips(np.array(ROWS, np.float32)))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1,2\n\n3,NaN\n", "", "line 3: 'NaN' is not a number"),
        ("nan,nan\n1,2\n", "", "line 1: 'nan'"),
        ("NA,NA\n1,2\n", "", "line 1: 'NA'"),
        ("1,oops\n1,2\n", "", "line 1: '1,oops'"),
        ("1.5x,2.5y\n1,2\n", "", "line 1: '1.5x,2.5y'"),
        ("a,1,2\nb,3,4\n", "", "line 1: 'a,1,2'"),
        ("1,2\r\n3,4\r\n5\r\n", "", "line 3: this row has 1 values, but line 1 has 2"),
        ("1,2,3\n4,,6\n", "", "line 2: cell 2 is empty"),
        ("1\t2\t3\n\t5\t6\n", "", "line 2: cell 1 is empty"),
        ("1,2\n3,4\ntotal,6\n", "", "line 3: 'total'"),
        (",x,y\n0,1.5,2\n1,3,4\n", "", "line 1: the first column has no name"),
        ("1,2\n3,inf\n", "", "line 2: inf is not a finite coordinate"),
        ("1,2\n3,1e39\n", "", "line 2: 1e39 is too large for f32"),
        ("1,234;5\n2,500;7\n", "", "line 1: the commas in '1,234;5' may be decimal commas"),
        ("1,5\n2,05\n", "", "line 2: the commas"),
        ("1,5, 2,5\n3,5, 4,5\n", "", "line 1: the commas"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "", "line 2: the commas"),
        ("1.234,5;2\n", "", "line 1: '1.234,5' is not a number: use one separator"),
        ("1.5;2\n", "--decimal comma", "line 1: '1.5'"),
        ("1,2\n".encode("utf-16"), "", "UTF-16"),
        ("hello\n", "", "line 1: no row of numbers follows 'hello'"),
        ("#DIV/0!,2\n1,2\n", "", "line 1: '#DIV/0!'"),
        ("1.5,2\nabout 3,2\n", "", "line 2: 'about 3' is not a number"),
        ("1,2\n#N/A,2\n", "", "line 2: '#N/A'"),
        ("0,1\n1,0\n", "", "--format"),
        ("0,1\n1\n", "--format distance", "line 2: this row"),
        ("0,1,2\n1,0,\n2,1,0\n", "--format distance", "line 2: this row"),
        ("0,1,2\n1,0,1\n", "--format distance", "2 x 3"),
        ("0,1\n-1,0\n", "--format distance", "line 2: -1 is not a distance"),
        ("1\n2\n", "--format lower-distance", "no triangle"),
        ("1\n2,nan\n", "--format upper-distance", "line 2: 'nan'"),
        ("0 1\n", "--format sparse", "i j distance"),
        ("0 1 1\n0 1.5 1\n", "--format sparse", "line 2: 1.5 is not the number of a point"),
        ("0 1 1\n1 0 2\n", "--format sparse", "two distances"),
        ("0 2000000000 1\n", "--format sparse --memory-limit 100", "limit of 100 MiB"),
        (np.zeros((2, 2, 2)), "", "the shape (2, 2, 2)"),
        (np.zeros((3, 3)), "", "--format"),
        (np.array([[1, 2], [3, np.nan]]), "", "row 1: nan"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_refused(rips, text, options, message):
    result = rips(text, *options.split(), status=1)
    assert message in result.stderr and not result.stdout


def test_the_decimal_option_settles_it(rips):
    assert "--decimal comma" in rips("1,5\n2,25\n").stderr
    assert "warning" not in rips("x,y\n1,5\n2,25\n").stderr
    assert "\n0,0,1.25\n" in rips("1,250\n2,500\n", "--decimal", "comma").stdout
    assert "\n0,0,5\n" in rips("1,05\n4,09\n", "--decimal", "point").stdout


def test_doubts_are_voiced(rips):
    assert "header" in rips("0,1,2\n0.5,0.25,1\n").stderr
    result = rips("0,9\n1,0\n", "--format", "distance")
    assert "not symmetric" in result.stderr and "\n0,0,1\n" in result.stdout


def test_each_format_gives_the_bars_of_the_points(rips):
    x = uniform((25, 3), np.float32)
    matrix, options = topology.distances(x), ["--dim", 2, "--threshold", 0.7, "--modulus", 3]
    upper = topology.distances(x, condensed=True)

    def text(rows, width=0):
        lines = (",".join([f"{v:.9g}" for v in row] + [""] * (width - len(row))) for row in rows)
        return "\n".join(lines)

    files = [
        ("point-cloud", x),
        ("point-cloud", np.asfortranarray(x)),
        ("distance", text(matrix)),
        ("distance", matrix),
        ("lower-distance", text((row[:i] for i, row in enumerate(matrix)), width=25)),
        ("upper-distance", text([upper])),
        ("upper-distance", upper),
        ("SPARSE", text((i, j, matrix[i, j]) for i in range(24, 0, -1) for j in range(i))),
    ]
    for name, content in files:
        assert rips(content, "--format", name, *options).stdout == as_csv(
            topology.rips(x, 2, 0.7, 3)
        )


def test_text_is_f32_unless_f64_is_asked_for(rips):
    text = "100000000\n100000001\n"
    assert rips(text).stdout == "dim,birth,death\n0,0,inf\n"
    wide = "dim,birth,death\n0,0,1\n0,0,inf\n"
    assert rips(text, "--precision", "f64").stdout == rips(np.array([1e8, 1e8 + 1])).stdout == wide
    assert "0,0,0.100000001\n" in rips("0.1", "--format", "lower", "--threshold", "0.1").stdout


def test_an_empty_file_a_pipe_and_an_output_file(rips, tmp_path):
    assert rips("").stdout == "dim,birth,death\n"
    result = command("rips", "-", "-o", tmp_path / "bars.csv", input="1 2 3\n")
    assert "1 points of 3 coordinates in f32, by backend=" in result.stderr
    rips("1,,2\n", "-o", tmp_path / "bars.csv", status=1)
    assert (tmp_path / "bars.csv").read_text() == "dim,birth,death\n0,0,inf\n"
    assert "No such file" in command("rips", tmp_path / "none", status=1).stderr
    assert "directory" in command("rips", tmp_path, status=1).stderr


@pytest.mark.parametrize(
    "option",
    [
        "format dipha",
        "dim -1",
        "dim 1.5",
        "threshold 1,5",
        "threshold nan",
        "modulus 4",
        "decimal x",
    ],
)
def test_bad_options(rips, option):
    name, value = option.split()
    assert f"isobit: --{name}" in rips(table(), f"--{name}", value, status=2).stderr
