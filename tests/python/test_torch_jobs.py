"""Whole PyTorch jobs under `repeatable`: other machines, checkpoints, padding, ranks and exec."""

import json
import os
import platform
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import COMMAND, ROOT, run
from torch_support import PYTORCHS_WARNINGS

pytestmark = [PYTORCHS_WARNINGS, pytest.mark.linux]
HERE = Path(__file__).parent
TRAINED = ["mlp", "resnet18", "unet", "lstm", "vit", "gpt"]
INFERRED = ["minilm", "smollm2", "whisper"]
PATH = {"PYTHONPATH": os.pathsep.join([str(ROOT / "bench"), os.environ.get("PYTHONPATH", "")])}


def machines():
    """Those of `isobit audit` that can reach PyTorch, and isobit's plain C."""
    audit = runpy.run_path(str(ROOT / "python" / "scripts" / "isobit_audit" / "machines.py"))
    others = audit["OPENBLAS"], audit["NUMPY"]
    chosen = [it.variables for it in audit["simulated_machines"]() if it.factor not in others]
    return [*chosen, {"ISOBIT_ISA": "scalar"}]


def unlike_this_one():
    """All of their differences at once, but plain C, which is too slow beside an old libm."""
    return {name: value for it in machines()[:-1] for name, value in it.items()}


def report_of(program, *words, env=None, before=()):
    output = run(*before, sys.executable, HERE / program, *words, env=PATH | (env or {})).stdout
    return json.loads(output.splitlines()[-1])


def check_machines(words, others, folder):
    first = report_of("torch_digests.py", *words, "--strict", "--save", folder)
    expected = first | {f"{name}, resumed": first[name] for name in TRAINED if name in first}
    for machine in others:
        words_there = *words, "--strict", "--resume", folder
        assert report_of("torch_digests.py", *words_there, env=machine) == expected, machine
    return first


def test_models_and_resumed_runs_have_one_digest_which_is_pinned(torch, need_module, tmp_path):
    need_module("transformers")
    digests = check_machines(TRAINED + INFERRED, [unlike_this_one()], tmp_path)
    version = f"torch={torch.__version__.partition('+')[0]}"
    lines = map(str.split, (HERE / "torch_digests.txt").read_text().splitlines()[1:])
    pins = {name: digest for name, digest, pinned_for in lines if pinned_for == version}
    if not pins or platform.machine() != "x86_64":
        pytest.skip(f"no digests are pinned for {version} on {platform.machine()}")
    assert {name: digests[name] for name in TRAINED} == pins


@pytest.mark.long
def test_that_holds_on_each_machine(torch, tmp_path):
    check_machines(TRAINED + INFERRED, machines(), tmp_path)


@pytest.mark.long
def test_that_holds_at_full_size(torch, tmp_path):
    check_machines([*TRAINED, *INFERRED, "--full-size"], [unlike_this_one()], tmp_path)


@pytest.mark.long
def test_stock_pytorch_fails_that_test(torch):
    here, there = (
        report_of("torch_digests.py", *TRAINED, env=it) for it in ({}, unlike_this_one())
    )
    assert not set(here.values()) & set(there.values())


COMMON = (
    r"conv|norm$|softmax|loss|attention|lu$|mm$|^(sum|var|pow|add)|interpolate|linalg.(qr|solve)$"
)


def compare_samples(*words):
    report = report_of("torch_samples.py", *words)
    assert report["cases"] > 200
    assert report["failures"] == {}
    return report


def test_a_few_of_pytorchs_samples_agree_with_stock(torch, need_module):
    need_module("expecttest")
    compare_samples("compare", "--most", "2", "--only", COMMON)


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16", "complex128"])
def test_pytorchs_samples_agree_with_stock(torch, dtype):
    compare_samples("compare", "--most", "20", "--dtype", dtype)


def test_a_few_plans_keep_nothing_of_the_samples_that_made_them(torch, need_module):
    need_module("expecttest")
    compare_samples("plans", "--most", "2", "--only", f"{COMMON}|xlog|remainder")


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int64"])
def test_no_plan_keeps_anything_of_the_sample_that_made_it(torch, dtype):
    compare_samples("plans", "--most", "10", "--dtype", dtype)


@pytest.mark.long
def test_pytorchs_samples_pass_gradcheck(torch):
    compare_samples("gradcheck", "--most", "5", "--dtype", "float64")


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "complex64"])
def test_every_sample_that_strict_mode_admits_has_one_digest(torch, dtype):
    words = "torch_samples.py", "digest", "--most", "8", "--dtype", dtype
    here, there = (report_of(*words, env=it)["digests"] for it in ({}, unlike_this_one()))
    assert len(here) > 200
    assert [name for name in here | there if here.get(name) != there.get(name)] == []


@pytest.mark.parametrize(
    ("form", "small"),
    [
        *[(form, True) for form in ("float32", "bfloat16", "swapped")],
        *[pytest.param(form, False, marks=pytest.mark.long) for form in ("float32", "swapped")],
    ],
)
def test_generate_has_the_log_probabilities_of_one_plain_pass(torch, need_module, form, small):
    need_module("transformers")
    from torch_jobs import pretrained

    import isobit.torch

    with isobit.torch.repeatable(strict=True), torch.inference_mode():
        torch.manual_seed(0)
        model = pretrained("smollm2", small, getattr(torch, form, torch.float32))
        if form == "swapped":
            assert isobit.torch.swap_linears(model)
        lengths = [300, 293, 5] if small else [40, 33, 5]
        mask = torch.arange(lengths[0], 0, -1) <= torch.tensor(lengths).unsqueeze(1)
        result = model.generate(
            torch.randint(3, 500, mask.shape) * mask,
            attention_mask=mask.long(),
            min_new_tokens=5,
            max_new_tokens=5,
            do_sample=True,
            pad_token_id=0,
            output_logits=True,
            return_dict_in_generate=True,
        )
        generated = torch.stack(result.logits, 1).log_softmax(-1)
        for length, tokens, expected in zip(lengths, result.sequences, generated, strict=True):
            plain = model(tokens[None, -length - 5 : -1], use_cache=False).logits[0, -5:]
            assert torch.equal(plain.float().log_softmax(-1), expected)


@pytest.mark.parametrize("name", TRAINED)
def test_a_sample_does_not_depend_on_its_batch(torch, name):
    from torch_jobs import JOBS

    import isobit.torch

    with isobit.torch.repeatable(strict=True), torch.no_grad():
        model, batch, _ = JOBS[name](small=True)
        inputs = batch()[0]
        model.eval()
        assert torch.equal(model(inputs), torch.cat([model(it) for it in inputs.split(1)]))


@pytest.mark.parametrize("ranks", [2, pytest.param(4, marks=pytest.mark.long)])
def test_any_number_of_ranks_reaches_the_same_weights(torch, ranks, tmp_path):
    import torch_ranks

    import isobit.torch

    with isobit.torch.repeatable(strict=True):
        alone = torch_ranks.train()
    kinds = [{"ISOBIT_ISA": "scalar"}, unlike_this_one(), {}, {"ISOBIT_BACKEND": "reference"}]

    def run_rank(rank):
        words = sys.executable, HERE / "torch_ranks.py", rank, ranks, tmp_path / "store"
        return run(*words, env=PATH | kinds[rank] | {"GLOO_SOCKET_IFNAME": "lo"}).stdout.split()[-1]

    with ThreadPoolExecutor(ranks) as pool:
        assert list(pool.map(run_rank, range(ranks))) == [alone] * ranks


def test_accumulated_gradients_are_those_of_the_whole_batch(torch):
    import isobit.torch

    model, x = torch.nn.Linear(5, 3).double(), torch.randn(11, 5, dtype=torch.float64)
    model(x).square().sum().backward()
    once = model.weight.grad.clone()
    total = isobit.torch.accumulate_gradients(
        model.parameters(), lambda part: model(part).square().sum(), x.split(2)
    )
    torch.testing.assert_close(model.weight.grad, 2 * once)
    torch.testing.assert_close(total, model(x).square().sum())


UNCHANGED = """
import os, torch

class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        torch.manual_seed(index)
        return torch.randn(300, 300).softmax(1).sum(0)

if __name__ == "__main__":
    torch.ones(1 << 20).neg()  # starts PyTorch's threads, and isobit adds none
    threads = os.listdir("/proc/self/task")
    here = torch.stack([Noise()[0], Noise()[1]])
    assert os.listdir("/proc/self/task") == threads
    for how in "fork", "spawn":
        loader = torch.utils.data.DataLoader(Noise(), 2, num_workers=1, multiprocessing_context=how)
        assert torch.equal(next(iter(loader)), here)
    torch.special.i0(here)
    print(here[0].tolist())
"""


def test_exec_covers_an_unchanged_program_and_its_workers(torch, tmp_path):
    import isobit.torch

    (tmp_path / "job.py").write_text(UNCHANGED)
    report = tmp_path / "report.json"
    result = run(COMMAND, "exec", "--report", report, "--", sys.executable, tmp_path / "job.py")
    with isobit.torch.repeatable():
        torch.manual_seed(0)
        assert json.loads(result.stdout) == torch.randn(300, 300).softmax(1).sum(0).tolist()
    assert "job.py:20: NotRepeatableWarning: isobit does not cover aten::i0," in result.stderr
    counts = json.loads(report.read_text())
    assert counts["served"]["torch"]["aten::_softmax"] == 6
    assert counts["escaped"]["torch"] == {"aten::i0": 1}


@pytest.mark.long
def test_a_real_run_reaches_stock_accuracy(torch, need_module):
    import isobit.torch

    nn = torch.nn
    images, labels = need_module("sklearn.datasets").load_digits(return_X_y=True)
    images, labels = torch.tensor(images / 16).float().view(-1, 1, 8, 8), torch.tensor(labels)

    def accuracy():
        torch.manual_seed(0)
        layers = nn.Conv2d(1, 32, 3, padding=1), nn.BatchNorm2d(32), nn.GELU(), nn.MaxPool2d(2)
        model = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), nn.Linear(512, 10))
        optimizer = torch.optim.AdamW(model.parameters(), 0.003)
        trained, held = torch.randperm(len(labels)).split(1297)
        for _ in range(15):
            for batch in trained[torch.randperm(len(trained))].split(32):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
                optimizer.step()
        return float((model.eval()(images[held]).argmax(1) == labels[held]).float().mean())

    stock = accuracy()
    with isobit.torch.repeatable(strict=True):
        ours = accuracy()
    print(f"stock {stock:.3f}, repeatable {ours:.3f}")
    assert ours >= stock - 0.01 > 0.96
