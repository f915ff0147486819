"""`isobit gpr`: what it reads, what it refuses and what it writes."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpr_support import SCAN, save
from support import ROOT, assert_same_bits, command

import isobit
from isobit import gpr, wave
from isobit.gpr.__main__ import main


@pytest.fixture(scope="module", autouse=True)
def _hdf5(need_module):
    global h5py
    h5py = need_module("h5py")


def isobit_gpr(*words, **options):
    return command("gpr", *words, env={"ISOBIT_PYTHON": sys.executable}, **options)


def traces_of(path):
    return wave.simulate(**gpr.read(path).model.arguments())


def trace_in(path, name="Ez"):
    with h5py.File(path) as file:
        return file["rxs/rx1"][name][...]


def test_a_scan_has_a_file_for_each_trace_a_merged_one_and_pictures(tmp_path, need_module):
    need_module("matplotlib")
    path = save(tmp_path, SCAN.replace("A pipe", "$\\pipe{$"))
    said = isobit_gpr(path, "-n", 3, "--plot", "--gain", 1)
    assert "80 x 60 cells (TM), 425 iterations" in said.stdout and "MB of memory" in said.stdout
    names = (
        "model.in model1.h5 model2.h5 model3.h5 model_merged.h5 model_model.png model_traces.png"
    )
    assert sorted(it.name for it in tmp_path.iterdir()) == names.split() and not said.stderr
    model = gpr.read(path).model
    expected = wave.simulate(**model.arguments(3))[
        :, [it.field for it in model.receivers].index("ez")
    ]
    merged = trace_in(tmp_path / "model_merged.h5")
    assert np.array_equal(merged, np.pad(expected, [(0, 0), (1, 0)]).T) and merged.any()
    assert_same_bits(trace_in(tmp_path / "model3.h5"), merged[:, 2].copy())
    with h5py.File(tmp_path / "model3.h5") as file:
        assert (file.attrs["isobit_format"], file.attrs["Iterations"]) == (1, 425)
        assert np.allclose(file["rxs/rx1"].attrs["Position"], (0.068, 0.09, 0))
        assert sorted(file["rxs/rx1"]) == ["Ex", "Ey", "Ez", "Hx", "Hy", "Hz"]


def test_the_files_have_the_same_bytes_however_the_scan_runs(tmp_path, monkeypatch):
    job = gpr.read(save(tmp_path, SCAN.replace("2e-9", "150")))

    def files(**options):
        gpr.run(job, 3, **options)
        return [it.read_bytes() for it in sorted(tmp_path.glob("*.h5"))]

    expected = files()
    with ThreadPoolExecutor(2) as pool:
        assert files(executor=pool) == expected
    monkeypatch.setattr(gpr._run, "_BATCH_UPDATES", 1)
    shares = []
    with isobit.using(threads=3), isobit.progress(shares.append):
        assert files() == expected
    assert shares == sorted(shares) and shares[-1] == 1


@pytest.mark.long
def test_a_dask_cluster_runs_the_scan(tmp_path, need_module):
    path = save(tmp_path, SCAN)
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with need_module("distributed").LocalCluster(n_workers=2, **options) as cluster:
        isobit_gpr(path, "-n", 4, "--dask", cluster.scheduler_address)
        assert sum(it.state.executed_count for it in cluster.workers.values()) >= 4
    spread = (tmp_path / "model_merged.h5").read_bytes()
    gpr.run(gpr.read(path), 4)
    assert (tmp_path / "model_merged.h5").read_bytes() == spread


def test_a_failure_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    job = gpr.read(save(tmp_path, SCAN))
    (tmp_path / "model.h5").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gpr.run(job)
    assert len([*tmp_path.iterdir()]) == 2 and (tmp_path / "model.h5").read_bytes() == b"old"


def test_snapshots_taken_in_turns_are_the_same(tmp_path, monkeypatch):
    lines = [
        f"#snapshot: 0 0 0 0.16 0.12 0.002 0.002 0.002 0.002 {n} s{n}.h5\n"
        for n in (0, 200, 90, 424)
    ]
    job = gpr.read(save(tmp_path, SCAN + "".join(lines)))
    found = []
    for room in (1 << 28, 1):
        monkeypatch.setattr(gpr._run, "_SNAPSHOT_BYTES", room)
        gpr.run(job)
        found.append([it.read_bytes() for it in sorted(tmp_path.rglob("*.h5"))])
    assert found[0] == found[1] and len(found[0]) == 5
    with h5py.File(tmp_path / "model_snaps" / "s200.h5") as file:
        assert (
            file["Ez"].shape == (80, 60, 1) and file["Ez"][...].any() and not file["Ex"][...].any()
        )


def test_geometry_views_show_cells_and_edges(tmp_path):
    views = [f"#geometry_view: 0 0 0 0.16 0.12 0.002 0.002 0.002 0.002 {it} {it}\n" for it in "nf"]
    isobit_gpr(save(tmp_path, SCAN + "".join(views) + "#output_dir: out\n"), "--geometry-only")
    assert sorted(it.name for it in (tmp_path / "out").iterdir()) == ["f.vtkhdf", "n.vtkhdf"]
    with h5py.File(tmp_path / "out" / "n.vtkhdf") as file:
        names = file["VTKHDF/FieldData/material_ids"].asstr()[...]
        cells = names[file["VTKHDF/CellData/Material"][0]].T
    assert (cells[40, 25], cells[5, 44], cells[5, 45]) == ("pec", "soil", "free_space")
    with h5py.File(tmp_path / "out" / "f.vtkhdf") as file:
        root = file["VTKHDF"]
        ends = root["Points"][...][root["Connectivity"][...].reshape(-1, 2)]
        edges = names[root["CellData/Material"][...]]
    assert np.allclose(ends[edges == "smoothed"][..., 1], 0.09)
    assert np.hypot(*(ends[edges == "pec"][..., :2] - (0.08, 0.05)).T).max() < 0.012


SAVED = {
    "Windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "Latin-1": lambda text: f"Erdfeuchte in \xb5S\n## \xe4\n# a note\n#\n{text}".encode("latin-1"),
    "tabs": lambda text: text.replace(" ", " \t").replace("\n", " \n\n").rstrip().encode(),
    "no space": lambda text: text.replace(": ", ":").encode(),
    "capitals": lambda text: text.upper().replace("PEC", "pec").encode(),
    "shuffled": lambda text: "\n".join(text.split("\n")[9::-1] + text.split("\n")[10:]).encode(),
    "version 4": lambda text: ("#domain_mode: TM\n" + text)
    .replace("0.12 0.002", "0.12 inf")
    .replace("0.09 0 ", "0.09 inf ")
    .replace("0.09 0.002", "0.09 inf")
    .encode(),
    "notes": lambda text: f"# Note: 1.5 GHz\n# box of 2 m\n  # rx too\n#---\n{text}".encode(),
    "threads": lambda text: f"#num_threads: 4\n#messages: n\n{text}".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_read_alike(form, tmp_path):
    (tmp_path / "saved.in").write_bytes(SAVED[form](SCAN))
    assert_same_bits(traces_of(tmp_path / "saved.in"), traces_of(save(tmp_path, SCAN)))


def test_includes_and_excitations_are_found_beside_their_files(tmp_path):
    times = (np.arange(424) + 0.5) * gpr.read(save(tmp_path, SCAN)).model.dt
    rows = [
        f"{t:.17g},{v:.17g}"
        for t, v in zip(times, wave.Waveform("ricker", 1.5e9).at(times, 0), strict=True)
    ]
    save(tmp_path / "parts", '\n"Time","pulse"\n\n' + "\n".join(rows), "pulse.csv")
    save(tmp_path / "parts", "#excitation_file: pulse.csv", "my pulse.in")
    split = save(
        tmp_path,
        SCAN.replace("#waveform: ricker 1 1.5e9 pulse", "#include_file: parts/my pulse.in"),
        "split.in",
    )
    assert np.allclose(traces_of(split), traces_of(tmp_path / "model.in"), atol=1e-3)


def test_a_geometry_of_version_3_is_read_with_its_list_of_materials(tmp_path):
    geometry = gpr.read(save(tmp_path, SCAN)).model.geometry
    with h5py.File(tmp_path / "ground.h5", "w") as file:
        file.attrs["dx_dy_dz"] = (0.002,) * 3
        file["data"] = np.array([-1, 0, -1, 1], np.int16)[geometry.cells]
    save(tmp_path, "#material: 1 inf 1 0 pec\n#material: 6 0.005 1 0 soil\n", "ground.txt")
    text = SCAN[: SCAN.index("#box")] + "#geometry_objects_read: 0 0 0 ground.h5 ground.txt y"
    assert_same_bits(traces_of(save(tmp_path, text, "read.in")), traces_of(tmp_path / "model.in"))
    save(tmp_path, "#material: 1 inf 1 0 pec\n", "ground.txt")
    with pytest.raises(gpr.InputError, match=r"read.in:11: .* integers from -1 to 0"):
        gpr.read(tmp_path / "read.in")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#transmission_line: z 0.1 0.1 0 50 pulse", "is not supported, and might change"),
        ("#cylindre: 0 0 0 0 0 0.002 0.01 pec", "nearest supported command is #cylinder"),
        ("#pml_cfs: constant forward 0 0", "is not supported"),
        ("#add_dispersion_lorentz: 1 2 3 4 soil", "is not supported"),
        ("#fractal_box: 0 0 0 1 1 1", "geometry_objects_write"),
        ("#python:\nraise SystemExit\n#end_python:", "never runs.*--write-processed"),
        ("#box 0 0 0 0.1 0.1 0.002 soil", "write '#box:'"),
        ("#magnetic dipole: x 0.1 0.1 0 pulse", "write '#magnetic_dipole:'"),
        ("#hertzian-dipole: z 0.1 0.1 0 pulse", "is not supported"),
        ("\ufeff#box: 0 0 0 0.1 0.1 0.002 soil", "invisible character U.FEFF"),
        ("# box: 0 0 0 0.1 0.1 0.002 soil", "start a comment with ##"),
        ("#box: 0 0 0 0,1 0,1 0,002 soil", "'0,1' is not a number: write decimals with a point"),
        ("#box: 0 0 0 0.1 nan 0.002 soil", "not a number"),
        ("#box: 0 0 0 0.1 0.1 soil", "has 6 values, but takes 7 or 8 or 9"),
        ("#box: 0 0 0 0.1 0.1 0.002 Soil", "no material named 'Soil': there are .*soil"),
        ("#box: 0 0 0 0.1 0.5 0.002 soil", "y = 0.5 m is outside the model"),
        ("#box: 0.1 0 0 0 0.1 0.002 soil", "must go upwards"),
        ("#box: 0 0 0 0.1 0.1 0.002 soil maybe", "must be y or n"),
        ("#sphere: 0.1 0.1 0 -1 soil", "radius"),
        ("#sphere: 1e300 0.1 0 1 soil", "no place on a grid"),
        ("#triangle: 0 0 0 0.1 0.1 0 0.05 0.05 0 0.002 pec", "must have an area"),
        ("#edge: 0 0.1 0 0.1 0.1 0 pec", "changes nothing in the TM mode"),
        ("#material: 0.5 0 1 0 light", "eps_r is 0.5"),
        ("#material: 2 0 1 0 soil", "already"),
        ("#material: 2 0 1 0 pec", "already"),
        ("#add_dispersion_debye: 2 1 1e-9 soil", "a strength and a time for each"),
        ("#waveform: square 1 1e9 w", "choose from"),
        ("#hertzian_dipole: x 0.1 0.1 0 pulse", "'ex': choose from ez, hx, hy"),
        ("#hertzian_dipole: z 0.1 0.1 0 other", "no waveform named 'other'"),
        ("#voltage_source: z 0.1 0.1 0 0 pulse", "no hard sources"),
        ("#rx: 0.1 0.1 0.002", "off the model's plane"),
        ("#rx: 0.1 0.1 0 name Eq", "an output is 'Eq'"),
        ("#time_window: 3e-9", "given already, at .*model.in:4"),
        ("#snapshot: 0 0 0 0.1 0.1 0.002 0.002 0.002 0.002 1.0 s", "at iteration"),
        ("#snapshot: 0 0 0 0.1 0.1 0.002 0.002 0.002 0.002 1 ../s", "within the output's folder"),
        ("#include_file: model.in", "includes itself"),
        ("#include_file: absent.in", "No such file"),
        ("#excitation_file: model.in", "model.in must start with a row of different names"),
        ("#geometry_objects_read: 0 0 0 model.in list.txt", "signature"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(line, message, tmp_path):
    with pytest.raises(gpr.InputError, match=rf"model.in:13: #\w+.*{message}"):
        gpr.read(save(tmp_path, f"{SCAN}{line}\n"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "0.16 0.12 0.002",
            "160 120 200",
            r"model.in:2: #domain.* 80,000 x 60,000 x 100,000 cells",
        ),
        ("0.16 0.12 0.002", "1e300 1 1", "no place on a grid"),
        ("0.16 0.12 0.002", "0.03 0.12 0.002", "layers take 20 cells along x"),
        ("2e-9", "2.0", r"#time_window \(line 4\).* from 1 to 10,000,000"),
        ("#domain", "domain", "has no #domain"),
        ("0.16 0.12 0.002", "1 1 0.002\n#rx_array: 0 0 0 1 1 0 0 0 0", "past the limit of 100,000"),
    ],
)
def test_an_absurd_model_is_refused(old, new, message, tmp_path):
    with pytest.raises(gpr.InputError, match=message):
        gpr.read(save(tmp_path, SCAN.replace(old, new, 1)))


def test_includes_that_multiply_and_other_encodings_are_refused(tmp_path):
    for depth in range(40):
        save(tmp_path, f"#include_file: {depth + 1}.in\n" * 2, f"{depth}.in")
    save(tmp_path, "", "40.in")
    with pytest.raises(gpr.InputError, match="1,000 included files"):
        gpr.read(tmp_path / "0.in")
    (tmp_path / "wide.in").write_text(SCAN, "utf-16")
    with pytest.raises(gpr.InputError, match="save it again as UTF-8"):
        gpr.read(tmp_path / "wide.in")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  #box: 0 0 0 0.1 0.1 0.002 pec", "is indented, so it is a comment"),
        (" #add_dispersion_lorentz: 1 3 1e9 1e8 soil", "is indented"),
        ("#add_dispersion_lorentz 1 3 1e9 1e8 soil", "is skipped"),
        ("# add_dispersion_lorentz: 1 3 1e9 1e8 soil", "is skipped"),
        ("# sphere 0.1 0.1 0 0.01 pec", "is skipped"),
        ("#cylindr 0.04", "is skipped"),
        ("#geometry_objects_write: 0 0 0 0.1 0.1 0.002 out", "its output is not written"),
        ("#sphere: 0.1 0.1 0 0.0001 pec", "holds the centre of no cell"),
    ],
)
def test_a_line_that_has_no_effect_is_warned_of(line, message, tmp_path):
    with pytest.warns(gpr.InputWarning, match=f"model.in:13: .*{message}"):
        traces = traces_of(save(tmp_path, SCAN + line))
    assert_same_bits(traces, traces_of(save(tmp_path, SCAN)))


def test_the_commands_failures_are_one_line(tmp_path):
    path = save(tmp_path, SCAN)
    assert (
        isobit_gpr(path, "-n", 40, status=1).stderr
        == "isobit: receiver 1 is outside the model in shot 27: the most traces that fit is 26\n"
    )
    assert "needs --plot" in isobit_gpr(path, "--gain", 1, status=2).stderr
    assert "--traces" in isobit_gpr(path, "-n", "many", status=2).stderr
    assert "an argument is missing" in isobit_gpr(status=2).stderr
    assert [*tmp_path.iterdir()] == [path]


def test_it_says_what_to_install(tmp_path):
    path = save(tmp_path, SCAN)
    for module in ("numpy", "h5py"):
        save(tmp_path / module, f"raise ModuleNotFoundError(name='{module}')", f"{module}.py")
        variables = {
            "ISOBIT_PYTHON": sys.executable,
            "PYTHONPATH": f"{tmp_path / module}:{ROOT / 'python'}",
        }
        assert "pip install 'isobit[gpr]'" in command("gpr", path, status=1, env=variables).stderr
    assert "isobit[gpr]" in command("gpr", path, status=1, env={"ISOBIT_PYTHON": "/absent"}).stderr


WHOLE_VIEW = "0 0 0 0.16 0.12 0.002 0.002 0.002 0.002"


@pytest.mark.parametrize(
    ("name", "shots"), [("model.h5", 1), ("model2.h5", 2), ("model_merged.h5", 2)]
)
def test_a_run_spares_the_geometry_that_it_read(name, shots, tmp_path):
    with h5py.File(tmp_path / name, "w") as file:
        file.attrs["dx_dy_dz"] = (0.002,) * 3
        file["data"] = np.zeros((4, 4, 1), np.int16)
    save(tmp_path, "#material: 5 0 1 0 clay\n", "list.txt")
    path = save(tmp_path, f"{SCAN}#geometry_objects_read: 0 0 0 {name} list.txt\n")
    before = {it: it.read_bytes() for it in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=f"{name} is an input"):
        gpr.run(gpr.read(path), shots)
    assert main([str(path), "-n", str(shots), "--geometry-only"]) == 0
    assert {it: it.read_bytes() for it in tmp_path.iterdir()} == before


@pytest.mark.parametrize("reader", ["include_file", "excitation_file"])
@pytest.mark.parametrize("name", ["v.vtkhdf", "model_snaps/s.h5", "model_traces.png"])
def test_views_and_pictures_spare_the_inputs(name, reader, tmp_path, capsys, need_module):
    need_module("matplotlib")
    (tmp_path / "model_snaps").mkdir()
    (tmp_path / name).write_text("other\n0\n1\n")
    (tmp_path / "link").symlink_to(name)
    outputs = f"#geometry_view: {WHOLE_VIEW} v n\n#snapshot: {WHOLE_VIEW} 9 s.h5\n"
    path = save(tmp_path, f"{SCAN}{outputs}#{reader}: link\n")
    before = sorted(tmp_path.rglob("*"))
    assert main([str(path), "--plot"]) == 1 and f"{name} is an input" in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / name).read_text() == "other\n0\n1\n"


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("snapshot", "20 s", "40 ./s.vtkhdf"), ("geometry_view", "s n", "s.vtkhdf f")],
)
def test_two_views_of_one_name_are_refused(name, first, second, tmp_path):
    lines = "".join(f"#{name}: {WHOLE_VIEW} {it}\n" for it in (first, second))
    with pytest.raises(gpr.InputError, match=r"model.in:14: .*written already, by .*model.in:13"):
        gpr.read(save(tmp_path, SCAN + lines))
