"""Input files, and gprMax on them."""

import shutil
import sys
import textwrap

import numpy as np
from support import run

PULSE = "#waveform: ricker 1 1.5e9 pulse\n"

SCAN = f"""#title: A pipe in soil
#domain: 0.16 0.12 0.002
#dx_dy_dz: 0.002 0.002 0.002
#time_window: 2e-9
#material: 6 0.005 1 0 soil
{PULSE}#hertzian_dipole: z 0.04 0.09 0 pulse
#rx: 0.06 0.09 0
#src_steps: 0.004 0 0
#rx_steps: 0.004 0 0
#box: 0 0 0 0.16 0.09 0.002 soil
#cylinder: 0.08 0.05 0 0.08 0.05 0.002 0.01 pec
"""


def save(folder, text, name="model.in"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(textwrap.dedent(text))
    return folder / name


def gprmax(*paths, **options):
    """Runs them all in one process."""
    code = f"""
import gprMax, sys
for path in sys.argv[1:]:
    gprMax.run(inputfile=path, hide_progress_bars=True, log_level=40, **{options!r})
"""
    run(sys.executable, "-c", code, *paths, env={"OMP_NUM_THREADS": "1"})


def gprmax_beside(path, **options):
    """Runs a copy of the file's folder, and returns the file there."""
    twin = shutil.copytree(path.parent, path.parent.with_name(path.parent.name + "_gprmax"))
    gprmax(twin / path.name, **options)
    return twin / path.name


def errors(ours, theirs):
    """For E, H and any currents, the worst receiver's relative L2 distance."""
    import h5py

    worst = {}
    with h5py.File(ours) as a, h5py.File(theirs) as b:
        for name in ("dt", "Iterations", "nrx", "nsrc", "nx_ny_nz", "srcsteps", "rxsteps"):
            assert np.array_equal(a.attrs[name], b.attrs[name]), name
        for name, receiver in b["rxs"].items():
            own = a["rxs"][name]
            assert [*own] == [*receiver] and own.attrs["Name"] == receiver.attrs["Name"]
            assert np.allclose(own.attrs["Position"], receiver.attrs["Position"])
            for kind in {it[0] for it in receiver}:
                got, expected = (
                    np.array([it[key] for key in receiver if key[0] == kind], float)
                    for it in (own, receiver)
                )
                error = np.linalg.norm(got - expected) / (np.linalg.norm(expected) or 1e-30)
                worst[kind] = max(worst.get(kind, 0), error)
    return worst
