"""What each release in tests/released promised: its interfaces, its bits and its stored files.
tests/c/test_released.c holds its headers."""

import inspect
import json
import pickle
import re
import shutil
import sys

import interfaces
import numpy as np
import pytest
from support import BUILD, ROOT, assert_same_bits, command, run

import isobit
from isobit import wave

RELEASES = sorted(path for path in (ROOT / "tests" / "released").iterdir() if path.is_dir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def since_0_2(test):
    return pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)(test)


@pytest.fixture
def contents(release):
    def revive(it):
        return np.array(it["values"], it["dtype"]) if it.keys() == {"dtype", "values"} else it

    return json.loads((release / "contents.json").read_text(), object_hook=revive)


def lost(release, name, current):
    """The release's lines that are gone, but for the corrections that the upgrade notes quote."""
    promised = (release / name).read_text().splitlines()
    assert promised
    notes, current = (ROOT / "docs" / "upgrading.md").read_text(), set(current)
    corrected = set(re.findall(r"^    withdrawn: (.+)$", notes, flags=re.M))
    return [line for line in promised if line not in current | corrected]


def test_no_record_was_ever_edited(need_program):
    if not (ROOT / ".git").exists():
        pytest.skip("needs the history")
    git = need_program("git"), "-C", ROOT
    changes = "--no-renames", "--diff-filter=MD", "--name-only"
    assert run(*git, "log", "--format=", *changes, "--", "tests/released").stdout == ""
    assert run(*git, "diff", "HEAD", *changes, "--", "tests/released").stdout == ""


def test_the_c_test_includes_it(release):
    assert f'/{release.name}/c.txt"' in (ROOT / "tests" / "c" / "test_released.c").read_text()


@pytest.mark.linux
def test_exported_symbols(release, need_program):
    need_program("nm")
    assert lost(release, "symbols.txt", interfaces.symbols(BUILD)) == []


def test_commands_options_and_variables(release):
    assert lost(release, "commands.txt", interfaces.commands(BUILD)) == []
    assert lost(release, "variables.txt", interfaces.variables(ROOT)) == []


def test_pinned_digests(release):
    for name in ["digests.txt"] if release == RELEASES[0] else interfaces.PINS:
        assert lost(release, name, (ROOT / interfaces.PINS[name]).read_text().splitlines()) == []


def takes_the_same_calls(old, new):
    """For two lists of parameters, as text."""
    before, after = (inspect.signature(eval(f"lambda {it}: 0")).parameters for it in (old, new))

    def by_place(parameters):
        return [it for it in parameters.values() if it.kind <= it.VAR_POSITIONAL]

    def is_kept(it):
        now = after.get(it.name)
        loosened = now and now.kind == it.POSITIONAL_OR_KEYWORD and it.kind in (0, it.KEYWORD_ONLY)
        return now and (now.kind == it.kind or loosened) and it.default in (it.empty, now.default)

    added = [it for it in after.values() if it.name not in before]
    places = [it.name for it in by_place(before)]
    return (
        all(map(is_kept, before.values()))
        and places == [it.name for it in by_place(after)][: len(places)]
        and all(it.default is not it.empty or str(it).startswith("*") for it in added)
    )


@pytest.mark.parametrize(
    ("new", "same"),
    [
        ("a, b=1, *, c=None", True),
        ("a=0, b=1, d=2, *, e=3, c=None, **rest", True),
        ("a, b=1, c=None", True),
        ("x, b=1, *, c=None", False),
        ("a, b=2, *, c=None", False),
        ("a, b, *, c=None", False),
        ("a, d=2, b=1, *, c=None", False),
        ("a, *, b=1, c=None", False),
        ("a, /, b=1, *, c=None", False),
        ("a, b=1, *, c=None, d", False),
        ("a, b=1", False),
    ],
)
def test_the_rule_for_signatures(new, same):
    assert bool(takes_the_same_calls("a, b=1, *, c=None", new)) == same


@pytest.mark.parametrize("module", interfaces.MODULES)
def test_python_names_and_signatures(release, module, need_module):
    needs = {"torch": "torch", "tensorflow": "tensorflow", "topology": "sklearn"}
    need_module(needs.get(module.removeprefix("isobit."), module))
    current = list(interfaces.python_names(module))
    signatures = dict(line[:-1].split("(", 1) for line in current if line.endswith(")"))

    def module_of(line):
        return max((it for it in interfaces.MODULES if line.startswith(f"{it}.")), key=len)

    def has_only_grown(line):
        name, *old = line[:-1].split("(", 1) if line.endswith(")") else [line]
        return name in signatures and (not old or takes_the_same_calls(*old, signatures[name]))

    gone = [line for line in lost(release, "python.txt", current) if module_of(line) == module]
    assert [line for line in gone if not has_only_grown(line)] == []


def members(value, path=""):
    """Each path in a JSON value with the type that it leads to. Nulls stand for any type."""
    if isinstance(value, dict):
        return {it for key in value for it in members(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {it for item in value for it in members(item, f"{path}[]")}
    return set() if value is None else {(path, type(value))}


def test_reports_keep_their_members(release, tmp_path):
    """The old ones are from x86-64 Linux, where a path has every member."""
    command("verify", "--backend", "reference", "--report", tmp_path / "verify.json")
    (tmp_path / "info.json").write_text(command("info", "--json").stdout)
    for name in ("verify.json", "info.json"):
        old, new = (json.loads((folder / name).read_text()) for folder in (release, tmp_path))
        assert new["format_version"] == old["format_version"]
        assert members(old) - members(new) == set()


def test_the_rips_csv(release):
    assert command("rips", release / "cloud.csv").stdout == (release / "bars.csv").read_text()


def test_records(release, gpu_variables, tmp_path):
    """A record is for one build of the kernels, so the old lines admit nothing, but they stay."""
    path, auto = tmp_path / "state" / "isobit" / "records", gpu_variables | {"ISOBIT_CUDA": ""}

    def cuda(variables):
        return json.loads(command("info", "--json", env=variables).stdout)["backends"]["cuda"]

    old = (release / "records").read_text()
    (identity,) = re.findall(r"Host twin.*kernels \w+", cuda(gpu_variables)["detail"])
    ours = re.sub(r"(?m)^cuda\t.*", f"cuda\t{isobit.__version__}\t{identity}", old)
    path.parent.mkdir(parents=True)
    path.write_text(ours)
    assert cuda(auto)["status"] == "ready"

    shutil.copy(release / "records", path)
    failing = auto | {"STAND_IN_ARCH": "80", "STAND_IN_SPOIL": "maps_exp_f32"}
    result = command("verify", "--record", "--backend", "cuda", env=failing, status=1)
    assert "cuda is not admitted" in result.stdout and path.read_text() == old


def test_a_wave_state(release, contents):
    problem = wave.Problem(**contents["wave arguments"])
    resumed = problem.run(start=50, state=np.load(release / "wave_state.npy"))
    assert resumed.traces.any()
    assert_same_bits(resumed.traces, contents["wave traces"])


def unpickled(path):
    return pickle.loads(path.read_bytes())


def test_a_pickled_tensor(release, contents):
    tensor = unpickled(release / "tensor.pickle")
    assert (tensor.kind, tensor.shape) == ("Q8_0", (3, 64))
    assert_same_bits(tensor.dequantize(), contents["weights"])


def test_a_quantized_layer_and_its_state_dict(release, contents, need_module):
    torch = need_module("torch")
    blank = isobit.quant.quantize(np.zeros((3, 64), np.float32))
    layer = isobit.torch.QuantizedLinear(blank, torch.zeros(3))
    layer.load_state_dict(torch.load(release / "layer_state.pt"))
    for it in (layer, torch.load(release / "layer.pt", weights_only=False)):
        y = it(torch.tensor(contents["layer input"]))
        assert_same_bits(y.detach().numpy(), contents["layer output"])


def test_a_pickled_barcode(release, contents):
    def as_text(arrays):
        return json.dumps(arrays, default=np.ndarray.tolist)

    barcode = unpickled(release / "barcode.pickle")
    for name, value in contents["barcode"].items():
        got = getattr(barcode, name)
        assert as_text(got) == as_text(value)
    assert barcode.betti(1.0).tolist() == [1, 1] and "1 in H1" in repr(barcode)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_pickled_transformers(release, contents, need_module):
    """0.1.0 computed them in NumPy, whose last bits vary."""
    need_module("sklearn")
    features = unpickled(release / "pipeline.pickle").transform(contents["clouds"][:2])
    np.testing.assert_allclose(features, contents["features"], rtol=1e-12, atol=1e-15)
    if release != RELEASES[0]:
        assert_same_bits(features, contents["features"])
        distances = unpickled(release / "image_pipeline.pickle").transform(contents["images"][:2])
        assert_same_bits(distances, contents["image distances"])


@since_0_2
def test_the_cubical_csv(release):
    bars = command("cubical", release / "image.npy", "--pixels").stdout
    assert bars == (release / "image_bars.csv").read_text()


@since_0_2
@pytest.mark.linux
def test_the_report_of_exec_keeps_its_members(release, tmp_path):
    old = json.loads((release / "exec.json").read_text())
    command("exec", "--report", tmp_path / "exec.json", "--", sys.executable, *old["command"][1:])
    new = json.loads((tmp_path / "exec.json").read_text())
    assert new["format_version"] == old["format_version"] and new["served"]["numpy"]["exp"]
    lacking = {path for path, _ in members(old) - members(new)}
    assert {it for it in lacking if not re.match(r"\.(served|escaped)\.\w+\.", it)} == set()


@since_0_2
def test_radar_files_keep_their_members_and_bits(release, tmp_path, need_module):
    h5py = need_module("h5py")

    def content(path):
        with h5py.File(path) as file:
            items = {"": file}
            file.visititems(items.__setitem__)
            found = {f"{at}@{key}": it.attrs[key] for at, it in items.items() for key in it.attrs}
            found |= {at: it[()] for at, it in items.items() if isinstance(it, h5py.Dataset)}
        return {(key, repr(np.asarray(it).tolist())) for key, it in found.items()}

    command("gpr", shutil.copy(release / "radar.in", tmp_path), "-n", "2", "--quiet")
    for name in ("radar1.h5", "radar2.h5", "radar_merged.h5"):
        old = content(release / name)
        assert ("@isobit_format", "1") in old and "rxs/rx1/Ez" in dict(old)
        assert dict(old - content(tmp_path / name)).keys() <= {"@gprMax"}  # which has the version


@since_0_2
def test_a_pickled_radar_model_and_its_state(release, contents):
    problem = wave.Problem(**unpickled(release / "radar_model.pickle").arguments())
    resumed = problem.run(start=30, state=np.load(release / "radar_state.npy"))
    assert resumed.traces.any()
    assert_same_bits(resumed.traces, contents["radar traces"])
