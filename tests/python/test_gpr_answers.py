"""`isobit gpr` against gprMax itself: its traces, its rasterizing, its files and its tools."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from gpr_support import PULSE, SCAN, errors, gprmax, gprmax_beside, save
from support import run

from isobit import gpr, wave

long = pytest.mark.long
TOLERANCE = 1e-4
pytestmark = pytest.mark.filterwarnings("ignore::isobit.wave.SamplingWarning")


@pytest.fixture(scope="module", autouse=True)
def _peer(need, need_module):
    global h5py, PACKAGE
    from importlib.util import find_spec

    if sys.version_info >= (3, 14):
        pytest.skip("gprMax has no wheel for this Python")
    h5py, PACKAGE = need_module("h5py"), Path(need(find_spec("gprMax"), "gprMax").origin).parent


MATERIALS = """
#material: 6 0.01 1 0 sand
#material: 9 0.03 1 0 clay
#material: 3 0.002 2.5 0 ore
#material: 4 0 1.8 900 ferrite
#material: 4.9 0.001 1 0 mud
#add_dispersion_debye: 1 9 9.231e-12 mud
#material: 3.2 0.004 1 0 loam
#add_dispersion_debye: 2 0.75 2.71e-9 3.3 0.108e-9 loam
"""
GROUND_2D = """
#box: 0 0 0 0.24 0.13 inf sand
#box: 0 0 0 0.24 0.05 inf clay
#box: 0.01 0.07 0 0.07 0.1 inf loam
#cylinder: 0.1 0.09 0 0.1 0.09 inf 0.012 mud
#cylinder: 0.15 0.1 0 0.15 0.1 inf 0.011 ore
#triangle: 0.16 0.06 inf 0.21 0.07 inf 0.17 0.1 inf inf ferrite
#plate: 0.11 0.12 0 0.14 0.12 inf pec
"""
GRID_2D = "#domain: 0.24 0.18 inf\n#dx_dy_dz: 0.002 0.0025 0.003\n#time_window: 3e-9\n"
GRID_3D = "#domain: 0.12 0.1 0.1\n#dx_dy_dz: 0.002 0.0025 0.002\n#time_window: 2.5e-9\n"
SURVEY_3D = f"""{PULSE}
#hertzian_dipole: y 0.04 0.05 0.072 pulse
#rx: 0.08 0.055 0.072
#rx: 0.06 0.04 0.03
"""
MODELS = {
    "TM": f"""{GRID_2D}{MATERIALS}{GROUND_2D}{PULSE}
#waveform: gaussiandotnorm 0.5 1e9 other
#hertzian_dipole: z 0.08 0.135 inf pulse
#magnetic_dipole: x 0.12 0.14 inf other 0.2e-9 1.4e-9
#voltage_source: z 0.16 0.135 inf 2 other
#edge: 0.09 0.12 0 0.09 0.12 inf pec
#rx: 0.1 0.135 inf near Ez Hx Hy Iz
#rx_array: 0.01 0.04 inf 0.24 0.04 inf 0.046 0 0
#snapshot: 0 0 0 0.24 0.18 inf 0.002 0.0025 0.003 1.5e-9 whole
#snapshot: 0.02 0.02 0 0.2 0.17 inf 0.006 0.005 0.003 250 coarse.h5
""",
    "TE": f"""#domain_mode: TE\n{GRID_2D}{MATERIALS}{GROUND_2D}{PULSE}
#dispersive_averaging: y
#magnetic_averaging: arithmetic
#pml_cells: 8 12 0 10 0 0
#time_step_stability_factor: 0.9
#waveform: gaussiandotnorm 40 1e9 other
#hertzian_dipole: x 0.08 0.135 inf pulse
#magnetic_dipole: z 0.12 0.14 inf pulse
#voltage_source: y 0.16 0.135 inf 75 other
#edge: 0.16 0.1375 inf 0.16 0.16 inf pec
#sphere: 0.06 0.04 inf 0.01 pec
#rx_array: 0.04 0.04 inf 0.2 0.14 inf 0.08 0.05 0
#snapshot: 0 0 0 0.24 0.18 inf 0.004 0.0025 0.003 1.5e-9 whole.h5
""",
    "3-D": f"""#domain: 0.06 0.06 0.06\n#dx_dy_dz: 0.002 0.0025 0.002\n#time_window: 1.5e-9
#pml_cells: 5\n{MATERIALS}
#waveform: ricker 1 2e9 pulse
#hertzian_dipole: y 0.02 0.03 0.042 pulse
#magnetic_dipole: z 0.03 0.02 0.044 pulse
#voltage_source: x 0.036 0.03 0.042 50 pulse
#rx: 0.04 0.035 0.042 all Ex Ey Ez Hx Hy Hz Ix Iy Iz
#rx: 0.03 0.025 0.016
#box: 0 0 0 0.06 0.06 0.04 sand
#box: 0 0 0 0.06 0.03 0.02 loam
#sphere: 0.03 0.03 0.03 0.008 ferrite
#plate: 0.02 0.02 0.024 0.04 0.04 0.024 pec
#snapshot: 0 0 0 0.06 0.06 0.06 0.002 0.005 0.006 200 volume
""",
    "uniform along x": f"""#domain: 0.002 0.16 0.14\n#dx_dy_dz: 0.002 0.002 0.0025
#time_window: 500
{MATERIALS}{PULSE}#hertzian_dipole: x 0 0.06 0.1 pulse\n#rx: 0 0.1 0.09
#box: 0 0 0 0.002 0.16 0.08 ore
#snapshot: 0 0 0 0.002 0.16 0.14 0.002 0.002 0.0025 300 s.h5
""",
    "uniform along y": f"""#domain_mode: TE\n#domain: 0.16 inf 0.14\n#dx_dy_dz: 0.002 0.002 0.0025
#time_window: 500\n{MATERIALS}{PULSE}#hertzian_dipole: x 0.06 inf 0.1 pulse\n#rx: 0.1 inf 0.07
#box: 0 0 0 0.16 inf 0.08 ore\n#snapshot: 0 0 0 0.16 inf 0.14 0.002 0.002 0.0025 300 s
""",
    "layers": f"""{GRID_3D}{MATERIALS}{SURVEY_3D}
#box: 0 0 0 0.12 0.1 0.07 sand\n#box: 0 0 0 0.12 0.1 0.04 clay n
#cylinder: 0.03 0.02 0.03 0.09 0.08 0.05 0.007 pec
""",
    "dispersion": f"""{GRID_3D}{MATERIALS}{SURVEY_3D}
#box: 0 0 0 0.12 0.1 0.07 loam\n#sphere: 0.06 0.05 0.05 0.014 mud
""",
    "magnetic": f"""{GRID_3D}{MATERIALS}{SURVEY_3D}
#box: 0 0 0 0.12 0.1 0.07 ore\n#box: 0.05 0.03 0.04 0.09 0.07 0.06 ferrite
#box: 0.03 0.03 0.03 0.04 0.05 0.04 pmc\n#box: 0.07 0.03 0.02 0.09 0.05 0.036 sand ore clay
""",
    "a bowtie": f"""{GRID_3D}{MATERIALS}{PULSE}
#voltage_source: x 0.06 0.05 0.074 73 pulse\n#rx: 0.06 0.05 0.074\n#rx: 0.07 0.06 0.04
#box: 0 0 0 0.12 0.1 0.07 sand
#triangle: 0.06 0.05 0.074 0.03 0.03 0.074 0.03 0.07 0.074 0 pec
#triangle: 0.062 0.05 0.074 0.092 0.03 0.074 0.092 0.07 0.074 0 pec
#edge: 0.05 0.05 0.074 0.06 0.05 0.074 pec\n#edge: 0.062 0.05 0.074 0.072 0.05 0.074 pec
#plate: 0.04 0.03 0.05 0.08 0.07 0.05 clay
""",
}


def compare(path, shots=1, tolerance=TOLERANCE):
    theirs = gprmax_beside(path, n=shots)
    gpr.run(gpr.read(path), shots)
    for shot in range(shots):
        name = f"{path.stem}{shot + 1 if shots > 1 else ''}.h5"
        found = errors(path.with_name(name), theirs.with_name(name))
        print(path.parent.parent.name, found)
        assert found.pop("I", 0) < 10 * TOLERANCE  # a difference of neighbouring H
        assert max(found.values()) < tolerance
    for snapshot in theirs.parent.glob("*_snaps/*"):
        compare_snapshots(path.parent / snapshot.relative_to(theirs.parent), snapshot)


def compare_snapshots(ours, theirs):
    with h5py.File(ours) as a, h5py.File(theirs) as b:
        if is_vtk := theirs.suffix == ".vtkhdf":
            a, b = a["VTKHDF"], b["VTKHDF"]
        for name in (
            ("Origin", "Spacing", "WholeExtent") if is_vtk else ("origin", "dx_dy_dz", "iteration")
        ):
            assert np.allclose(a.attrs[name], b.attrs[name]), name
        for kind in "EH":
            got, expected = (
                np.array([it["CellData/" * is_vtk + kind + axis] for axis in "xyz"], float)
                for it in (a, b)
            )
            assert np.linalg.norm(got - expected) < 10 * TOLERANCE * np.linalg.norm(expected)


@pytest.mark.parametrize(
    "name", [it if it in ("TE", "3-D") else pytest.param(it, marks=long) for it in MODELS]
)
def test_traces_and_snapshots(name, tmp_path):
    compare(save(tmp_path / "run", MODELS[name]))


@long
@pytest.mark.parametrize(
    "name",
    [
        "_examples/gpr/basic/cylinder_Ascan_2D.in",
        "_examples/gpr/basic/cylinder_Bscan_2D.in",
        "_examples/features/waveforms/gauspulse.in",
        "_examples/features/studies/passive.in",
        "_examples/antennas/wire_dipole/antenna_wire_dipole_fs.in",
        "toolboxes/Marimo/examples/cylinder_Ascan_2D_background.in",
        "toolboxes/ImpulseResponse/examples/cylinder_impulse_2D.in",
        "toolboxes/Utilities/examples/four_metal_bars.in",
        "toolboxes/SFCW/examples/cylinder_sfcw_2D.in",
        "toolboxes/FMCW/examples/layered_fmcw_2D.in",
        "toolboxes/FMCW/examples/layered_fmcw_background_2D.in",
    ],
)
def test_gprmaxs_own_examples(name, tmp_path):
    text = (PACKAGE / name).read_text().replace("#time_window: 60e-9", "#time_window: 1.5e-9")
    if "#rx" not in text:
        text += "\n#rx: 0.02 0.024 0.028\n"
    compare(save(tmp_path / "run", text), 3 if "#src_steps" in text else 1, 1e-3)


@long
@pytest.mark.parametrize("smooth", ["n", "y"])
def test_a_heterogeneous_soil_that_gprmax_built(smooth, tmp_path):
    soil = f"""#dispersive_averaging: {smooth}
#soil_peplinski: 0.5 0.5 2.0 2.66 0.001 0.25 soil
#fractal_box: 0 0 0 0.12 0.1 0.064 1.5 1 1 1 {50 if smooth == "n" else 8} soil ground 7 {smooth}
#add_surface_roughness: 0 0 0.064 0.12 0.1 0.064 1.5 1 1 0.058 0.07 ground 3
#geometry_objects_write: 0 0 0 0.12 0.1 0.1 soil
"""
    whole = save(tmp_path, GRID_3D + SURVEY_3D + soil, "whole.in")
    gprmax(whole)
    path = save(
        tmp_path, f"{GRID_3D}{SURVEY_3D}#geometry_objects_read: 0 0 0 soil.h5 soil_materials"
    )
    gpr.run(gpr.read(path))
    found = errors(path.with_suffix(".h5"), whole.with_suffix(".h5"))
    print(found)
    assert max(found.values()) < TOLERANCE


@long
@pytest.mark.parametrize("smooth", ["n", "y"])
def test_a_geometry_of_cells_alone(smooth, tmp_path):
    path = save(
        tmp_path / "run",
        f"{GRID_2D}{MATERIALS}{GROUND_2D}#geometry_objects_write: 0.04 0.04 0 0.22 0.14 0.003 part",
    )
    gprmax(path, geometry_only=True)
    with h5py.File(path.with_name("part.h5"), "r+") as file:
        file["data"][:20] = -1
        for name in ("ID", "rigidE", "rigidH"):
            del file[name]
    survey = f"{PULSE}#hertzian_dipole: z 0.08 0.15 inf pulse\n#rx: 0.12 0.15 inf\n"
    under = "#material: 5 0 1 0 under\n#box: 0 0 0 0.24 0.08 inf under\n"
    compare(
        save(
            path.parent,
            f"{GRID_2D}{survey}{under}#geometry_objects_read: 0.08 0.02 0 part.h5 part_materials "
            f"{smooth}",
        )
    )


@long
def test_every_waveform_and_excitation_files(tmp_path):
    from gprMax.waveforms import Waveform

    times = np.arange(900) * 4e-12
    for kind in set(Waveform.types) - {"user"}:
        theirs = Waveform()
        theirs.type, theirs.freq, theirs.amp = kind, 1.3e9, -2.5
        expected = np.array([theirs.calculate_value(it, 4e-12) for it in times])
        got = wave.Waveform(kind, 1.3e9, -2.5).at(times, 4e-12)
        assert np.abs(got - expected).max() < 1e-12 * np.abs(expected).max(), kind
    pulse = wave.ricker(1.5e9, 200, 1e-11)
    save(tmp_path / "run", "a b\n" + "\n".join(f"{it} {-it / 2}" for it in pulse), "steps.txt")
    save(
        tmp_path / "run",
        "time c\n" + "\n".join(f"{n * 1e-11} {it}" for n, it in enumerate(pulse)),
        "times.txt",
    )
    sources = "#hertzian_dipole: z 0.1 0.09 0 b\n#hertzian_dipole: z 0.08 0.09 0 c 1e-10 2e-9\n"
    compare(
        save(
            tmp_path / "run",
            f"{SCAN}#excitation_file: steps.txt\n#excitation_file: times.txt cubic 0\n{sources}",
        )
    )


def random_scene(seed):
    rng = np.random.default_rng(seed)
    spacing = np.array([0.002, 0.002, 0.002] if seed % 2 else [0.002, 0.00283, 0.00247])
    names = ["sand", "clay", "ore", "ferrite", "loam", "pec", "free_space"]

    def metres(*points):
        return " ".join(f"{it:.6g}" for point in points for it in point * spacing)

    def filling():
        kind = rng.integers(5)
        return (
            " ".join(rng.choice(names, 3))
            if kind == 0
            else f"{rng.choice(names)} {'n' * int(kind == 1)}"
        )

    lines = [
        f"#domain: {metres(np.full(3, 16))}",
        f"#dx_dy_dz: {metres(np.ones(3))}",
        "#time_window: 2",
        "#pml_cells: 0",
        MATERIALS,
    ]
    for kind in rng.choice(["box", "cylinder", "sphere", "triangle", "plate", "edge"], 14):
        low, axis = rng.integers(0, 9, 3), np.arange(3) == rng.integers(3)
        high, radius = low + rng.integers(2, 9, 3), rng.integers(4, 10) * 0.001003
        third = np.where(
            axis, low, np.where(np.roll(axis, 1), low - rng.integers(0, low + 1), high)
        )
        # Cubic cells have centres on a slanted cylinder's ends, where gprMax's rounding decides.
        slanted = rng.random(3) < (0 if seed % 2 else 0.5)
        corners = metres(low, np.where(axis, low, high), third)
        sides = " ".join(rng.choice(names, rng.integers(1, 3)))
        words = {
            "box": f"{metres(low + rng.uniform(0, 0.45, 3), high)} {filling()}",
            "cylinder": f"{metres(low, np.where(axis | slanted, high, low))} {radius} {filling()}",
            "sphere": f"{metres(high)} {radius} {filling()}",
            "triangle": f"{corners} {rng.choice([0, 0.006])} {filling()}",
            "plate": f"{metres(low, np.where(axis, low, high))} {sides}",
            "edge": f"{metres(low, np.where(axis, high, low))} {rng.choice(names)}",
        }
        if (
            kind != "triangle"
            or np.abs(np.cross(np.where(axis, low, high) - low, third - low)).max() > 6
        ):
            lines.append(f"#{kind}: {words[kind]}")
    return "\n".join(lines) + "\n", metres(np.zeros(3), np.full(3, 16))


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 60), marks=long)])
def test_random_scenes_give_each_component_gprmaxs_material(seeds, tmp_path):
    paths = []
    for seed in seeds:
        text, whole = random_scene(seed)
        save(tmp_path, text, f"own{seed}.in")
        save(
            tmp_path,
            "\n".join(
                [
                    *text.split("\n")[:4],
                    f"#geometry_objects_read: 0 0 0 g{seed}.h5 g{seed}_materials",
                ]
            ),
            f"read{seed}.in",
        )
        paths.append(
            save(tmp_path, f"{text}#geometry_objects_write: {whole} g{seed}\n", f"peer{seed}.in")
        )
    gprmax(*paths, geometry_only=True)
    for seed in seeds:
        entries = json.loads((tmp_path / f"g{seed}_materials.json").read_text())["materials"]
        with h5py.File(tmp_path / f"g{seed}.h5") as file:
            table = [
                [float(it) for it in entries[key]["base"].values()]
                for key in file["material_keys"].asstr()
            ]
            eps_r, sigma, mu_r, sigma_m = np.moveaxis(
                np.array(table)[file["ID"][:, :-1, :-1, :-1]], -1, 0
            )
        for name in (f"own{seed}.in", f"read{seed}.in"):
            ours = gpr.read(tmp_path / name).model.materials(np.float64)
            assert np.allclose(
                np.where(ours.get("conductors", False), np.inf, ours["sigma"]), sigma[:3], 1e-12
            ), name
            assert np.allclose(ours["eps_r"], eps_r[:3], 1e-3), name  # a pole gives it a little
            assert np.allclose(ours.get("mu_r", 1), mu_r[3:], 1e-12), name
            assert np.allclose(ours.get("sigma_m", 0), sigma_m[3:], 1e-12), name


@pytest.mark.parametrize("plots", [False, pytest.param(True, marks=long)])
def test_gprmaxs_tools_read_the_files(plots, tmp_path):
    gpr.run(gpr.read(save(tmp_path, SCAN + "#rx: 0.1 0.09 0 named Ez Hx\n")), 3)
    own = shutil.move(tmp_path / "model_merged.h5", tmp_path / "own.h5")

    def tool(name, *words):
        run(
            sys.executable,
            "-m",
            f"gprMax.toolboxes.{name}",
            *words,
            cwd=tmp_path,
            env={"MPLBACKEND": "Agg"},
        )

    tool("Utilities.outputfiles_merge", "model")
    assert not any(errors(own, tmp_path / "model_merged.h5").values())
    if plots:
        tool("Plotting.plot_Ascan", "model2.h5", "--outputs", "Ez", "Hx", "-save")
        tool("Plotting.plot_Bscan", own, "Ez", "-save")
        assert len([*tmp_path.glob("*.png"), *tmp_path.glob("*.pdf")]) >= 2
