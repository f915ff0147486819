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


def dipha(matrix, kind=7, points=None):
    header = np.array([8067171840, kind, points or len(matrix)], "<i8")
    return header.tobytes() + matrix.astype("<f8").tobytes()


def as_text(rows, width=0, cell="{:.9g}"):
    cells = ([cell.format(value) for value in row] + [""] * (width - len(row)) for row in rows)
    return "\n".join(",".join(row) for row in cells)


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
        "100 points in 2 dimensions\n" + table(),
        "100 points in 2 dimensions\n" + table(" "),
        "PC 1 (45.2%),PC 2 (12.1%)\n" + table(),
        '"x","y"\n' + table(),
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
        *(
            (f"{row}\n{table(separator, mark=mark)}", "", f"line 1: '{row}' is not a row")
            for row, separator, mark in [
                ("0.0,0.0 # origin", ",", "."),
                ("0.0 mm,0.0 mm", ",", "."),
                ("0.0 mm 0.0 mm", " ", "."),
                ("0 0 at the origin", " ", "."),
                ("0 mm;0 mm", ";", ","),
                ("0.0,0.0,at the origin", ",", "."),
                ("not measured,0.5", ",", "."),
                ("$1.50,$2.00", ",", "."),
                ("(0.5,1.5)", ",", "."),
                ("\u22121.5,\u22122", ",", "."),
            ]
        ),
        ('"2020","2021"\n1.5,2\n', "", "line 1: this row is quoted"),
        ('"1",0.5\n"2",1.5\n', "", "line 2: the first column is quoted"),
        ("name,x,y\n,3,4\nb,1,2\n", "--index-columns 1", "line 2: this row has no label"),
        (",2020,2021\n1,3,4\n", "", "line 1: cell 1 is empty. If this is a header"),
        ("a,,\nb,1,2\n", "--index-columns 1", "line 1: 'a,,'"),
        ("a,1,2\nb,,\n", "--index-columns 1", "line 2: this row has 0 values"),
        ("a 1,5 2,5\n", "--index-columns 1", "line 1: '5 2' is not a number"),
        ("1,2\n", "--index-columns 2 --header-rows 0", "no number follows"),
        ("1,2\n", "--header-rows 1", "no row of numbers follows"),
        ("x,y\n1,2\n", "--header-rows 0", "line 1: 'x' is not a number"),
        (np.ones((2, 3)), "--index-columns 1", "are for text"),
        *(
            (text, f"--format {name}", "line 1: the file is empty")
            for text in ("", "\ufeff\r\n# nothing\n,\n")
            for name in ("point-cloud", "distance", "lower", "upper", "sparse")
        ),
        ("1,0.5\n0.5,1\n", "--format distance", "line 1: 1 is not 0, though it is on the diagonal"),
        (np.eye(2) + 1, "--format distance", "row 0: 2 is not 0"),
        ("1\n0.5,1\n", "--format distance", "--diagonal absent"),
        ("0,1,2\n0,1\n0\n", "--format distance", "--format upper-distance"),
        ("0\n1,0\n-2,1,0\n", "--format distance", "line 3: -2 is not a distance"),
        ("1e-16\n1,0\n2,1,-1e-16\n", "--format lower", "--diagonal ignore"),
        ("0,1,1,1,1,1,1," * 5 + "0", "--format lower", "--format distance"),
        ("10,25, 3,50\n11,75, 4,20\n", "", "line 1: the commas"),
        (np.array([1e39]), "--format lower --precision f32", "row 0: 1e+39 is not within"),
        (b"", "--format binary", "empty"),
        (b"1\n2,3\n4,5,6\n", "--format binary", "this is text"),
        (bytes(5), "--format binary", "5 bytes"),
        (bytes(8), "--format binary", "no triangle"),
        (np.ones(496, "f4"), "--format binary", "this is a .npy file"),
        (np.ones(3, "f4").tobytes(), "--format lower", "--format binary"),
        (dipha(np.zeros((2, 2))), "", "--format dipha"),
        (dipha(np.zeros((2, 2)))[:-1], "--format dipha", "truncated"),
        (dipha(np.zeros((2, 2))) + b"x", "--format dipha", "bytes follow"),
        (dipha(np.zeros((2, 2)), kind=1), "--format dipha", "type is 1"),
        (dipha(np.zeros((2, 2)), points=2**20), "--format dipha", "truncated"),
        (dipha(np.zeros((2, 2)), points=2**62), "--format dipha", "past the limit"),
        (dipha(np.zeros((2, 2)), points=-2), "--format dipha", "negative"),
        ("0,1\n1,0\n", "--format dipha", "not a DIPHA file"),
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
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_faulty_or_ambiguous_file_is_refused(rips, text, options, message):
    result = rips(text, *options.split(), status=1)
    assert message in result.stderr and not result.stdout


def test_the_decimal_option_settles_it(rips):
    assert "--decimal comma" in rips("1,5\n2,25\n").stderr
    assert "warning" not in rips("x,y\n1,5\n2,25\n").stderr
    assert "\n0,0,1.25\n" in rips("1,250\n2,500\n", "--decimal", "comma").stdout
    assert "\n0,0,5\n" in rips("1,05\n4,09\n", "--decimal", "point").stdout


@pytest.mark.parametrize(
    ("text", "options", "doubt", "answer"),
    [
        ("0,1,2\n0.5,0.25,1\n", "", "the first row is 0, 1", "--header-rows 0"),
        ("0,1,2\n1,2,0.5\n", "--format sparse", "the first row is 0, 1", "--header-rows 0"),
        ("0,1,2\n0.5,,\n1,3,\n", "--format lower", "the first row is 0, 1", "--header-rows 0"),
        ("id,x\n1,.5\n2,.7\n3,.1\n", "", "looks like an index", "--index-columns 0"),
        ("x y\n7 .5 1\n3 .7 2\n", "", "looks like an index", "--index-columns 0"),
        ("1\n2,.5\n3,.7,.1\n", "--format lower", "looks like an index", "--index-columns 1"),
        ("1,.5\n.5,1\n", "", "a symmetric table", "--format point-cloud"),
        ("5\n.2,3\n", "--format upper", "the rows get longer", "--format lower"),
        ("5,.2\n3\n", "--format lower", "the rows get shorter", "--format upper"),
        ("x,y,z\n.5,1,\n2,3,\n", "", "last column has no values", None),
        ("1 2 0.5\n", "--format sparse", "point 0 is in no pair", None),
    ],
)
def test_a_doubt_is_voiced_until_it_is_answered(rips, text, options, doubt, answer):
    assert doubt in rips(text, *options.split()).stderr
    assert not answer or "warning" not in rips(text, *options.split(), *answer.split()).stderr


def test_only_the_part_below_the_diagonal_counts(rips):
    bars = "dim,birth,death\n0,0,1\n0,0,inf\n"
    result = rips("0,9\n1,0\n", "--format", "distance")
    assert "not symmetric" in result.stderr and result.stdout == bars
    assert rips("1e-16,1\n1,-2e-16\n", "--format", "distance").stdout == bars
    assert rips("inf,1\n1,-1\n", "--format", "di", "--diagonal", "ignore").stdout == bars


def labelled(header, label, separator=",", mark="."):
    rows = table(separator, mark=mark).splitlines()
    return header + "".join(f"{label.format(i)}{separator}{row}\n" for i, row in enumerate(rows, 1))


@pytest.mark.parametrize(
    ("text", "more"),
    [
        (labelled('"","x","y"\n', '"{}"'), ""),  # R's write.csv
        (labelled('"";"x";"y"\n', '"{}"', ";", ","), ""),  # write.csv2
        (labelled('"x" "y"\n', '"{}"', " "), ""),  # write.table
        (labelled("x\ty\n", "{}", "\t"), ""),  # with quote=FALSE
        (labelled("x y\n", "{}", " ", ","), "--decimal comma"),
        (labelled("", '"{}"', " "), ""),  # with col.names=FALSE
        (labelled('"" "x" "y"\n', '"{}"', " "), ""),  # with col.names=NA
        (labelled('"2020" "2021"\n', '"{}"', " "), "--header-rows 1"),
        (labelled(",0,1\n", "{}"), ""),  # pandas
        (labelled("Title\n\t0\t1\n", "{}", "\t"), ""),
        (labelled(",x (mm),y (mm)\n", "2024-01-0{} 12:00:00.5"), ""),
        (labelled("name,x,y\n", '"Smith, ""J""; no. {}"'), ""),
        (labelled("name;x;y\n", "Homo sapiens, {}", ";", ","), ""),
        (labelled("a,b,x,y\n", "run,{}"), "--index-columns 2"),
    ],
)
def test_an_index_is_refused_until_it_is_named(rips, text, more):
    assert "--index-columns" in rips(text, status=1).stderr
    result = rips(text, "--index-columns", 1, *more.split())
    assert result.stdout == rips(table()).stdout and "warning" not in result.stderr


def test_header_rows_are_passed_over_whatever_they_hold(rips):
    assert rips("# note\n5\n\n1 mm,2 mm\n" + table(), "--header", 2).stdout == rips(table()).stdout


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("labels", [range(6), [f"site {c}" for c in "ABCDEF"]])
@pytest.mark.parametrize("name", ["distance", "lower", "upper"])
def test_labelled_distances_from_pandas(rips, need_module, separator, labels, name):
    x = uniform((6, 2), np.float32)
    below = np.tri(6, k=-1, dtype=bool)
    kept = {"distance": True, "lower": below, "upper": below.T}[name]
    values = np.where(kept, topology.distances(x), np.nan)
    text = need_module("pandas").DataFrame(values, labels, labels).to_csv(sep=separator)
    assert "--index-columns" in rips(text, "--format", name, status=1).stderr
    assert rips(text, "--format", name, "--index", 1).stdout == as_csv(topology.rips(x))


def test_each_format_gives_the_bars_of_the_points(rips):
    x = uniform((25, 3), np.float32)
    matrix, options = topology.distances(x), ["--dim", 2, "--threshold", 0.7, "--modulus", 3]
    upper = topology.distances(x, condensed=True)
    lower = [row[:i] for i, row in enumerate(matrix)]
    files = [
        ("point-cloud", x),
        ("point-cloud", np.asfortranarray(x)),
        ("distance", as_text(matrix)),
        ("distance", matrix),
        ("distance", as_text(lower)),
        ("distance", as_text(row[: i + 1] for i, row in enumerate(matrix))),
        ("distance --diagonal absent", as_text(lower[1:])),
        ("distance --diagonal ignore", as_text([*row, 1] for row in lower)),
        ("lower-distance", as_text(lower, width=25)),
        ("upper-distance", as_text([upper])),
        ("upper-distance", ",Title\n" + as_text(row[i + 1 :] for i, row in enumerate(matrix))),
        ("upper-distance", upper),
        ("SPARSE", as_text((i, j, matrix[i, j]) for i in range(24, 0, -1) for j in range(i))),
        ("binary", np.concatenate(lower).tobytes()),
        ("dipha", dipha(matrix)),
    ]
    for name, content in files:
        result = rips(content, "--format", *name.split(), *options)
        assert result.stdout == as_csv(topology.rips(x, 2, 0.7, 3))
        assert "warning" not in result.stderr


def test_a_triangle_with_its_diagonal_is_refused_until_it_is_named(rips):
    x = uniform((9, 2), np.float32)
    matrix = topology.distances(x)
    files = [
        ("lower", as_text(row[: i + 1] for i, row in enumerate(matrix))),
        ("upper", as_text(row[i:] for i, row in enumerate(matrix))),
        ("upper", matrix[np.triu_indices(9)]),
        ("binary", matrix[np.tril_indices(9)].tobytes()),
    ]
    for name, content in files:
        assert "zero diagonal" in rips(content, "--format", name, status=1).stderr
        ignored = rips(content, "--format", name, "--diagonal", "ignore")
        assert ignored.stdout == as_csv(topology.rips(x))
        assert "10 points" in rips(content, "--format", name, "--diagonal", "absent").stderr


def test_near_or_equal_neighbours_are_no_diagonal(rips):
    assert "3 points" in rips("0\n0,0\n", "--format", "lower").stderr
    squares = topology.distances(np.arange(200) / 1e4, metric="sqeuclidean", condensed=True)
    assert "200 points" in rips(squares, "--format", "upper", "--dim", 0).stderr


@pytest.mark.parametrize("points", [4, 16])
def test_integers_may_be_padded_to_line_up(rips, points):
    rows = [[91], [130, 52], [10, 104, 44]]
    rows += [np.random.default_rng(i).integers(1, 200, i) for i in range(4, points)]
    padded = as_text(rows, cell="{:3}").replace("\n", ",\n") + ",,"
    expected = rips(np.concatenate(rows).astype("f4"), "--format", "lower").stdout
    assert rips(padded, "--format", "lower").stdout == expected


def test_text_is_f32_unless_f64_is_asked_for(rips):
    text = "100000000\n100000001\n"
    assert rips(text).stdout == "dim,birth,death\n0,0,inf\n"
    wide = "dim,birth,death\n0,0,1\n0,0,inf\n"
    assert rips(text, "--precision", "f64").stdout == rips(np.array([1e8, 1e8 + 1])).stdout == wide
    assert "0,0,0.100000001\n" in rips("0.1", "--format", "lower", "--threshold", "0.1").stdout


def test_a_storage_type_is_no_precision(rips):
    assert "f32, f64" in rips(table(), "--precision", "f16", status=2).stderr


def test_no_points_a_pipe_and_an_output_file(rips, tmp_path):
    assert rips(np.zeros((0, 3))).stdout == "dim,birth,death\n"
    result = command("rips", "-", "-o", tmp_path / "bars.csv", input="1 2 3\n")
    assert "1 points of 3 coordinates in f32, by backend=" in result.stderr
    rips("1,,2\n", "-o", tmp_path / "bars.csv", status=1)
    assert (tmp_path / "bars.csv").read_text() == "dim,birth,death\n0,0,inf\n"
    assert "No such file" in command("rips", tmp_path / "none", status=1).stderr
    assert "directory" in command("rips", tmp_path, status=1).stderr


@pytest.mark.parametrize(
    "option",
    [
        "format hdf5",
        "header-rows -1",
        "index-columns x",
        "diagonal x",
        "diagonal ignore",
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


@pytest.mark.parametrize("name", ["rips", "cubical"])
def test_a_png_image_is_named(name, tmp_path):
    (tmp_path / "image").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert "a PNG image" in command(name, tmp_path / "image", status=1).stderr
