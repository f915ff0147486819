"""Whole PyTorch jobs under `isobit.torch.repeatable`, against stock eager PyTorch.

Speeds are stock's time by ours. Both sides run in this process, in turn, on the same model.
A case that ends in `-last` has its channels last.
"""

import argparse
import contextlib
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import torch
from measure import (
    Comparison,
    compare_samples,
    repeating,
    report_target,
    seconds_per_call,
    thread_counts,
    wait_until_idle,
)
from torch.nn import functional
from torch_jobs import JOBS, pretrained, train_step

import isobit.torch

Call = Callable[[], object]
PRETRAINED = "minilm", "smollm2-prompt", "smollm2-decode", "whisper"
CASES = [f"{kind}:{name}" for kind in ("train", "infer") for name in JOBS]
CASES += [f"infer:{name}" for name in PRETRAINED]
CASES += [f"{kind}:{name}-last" for kind in ("train", "infer") for name in ("resnet18", "unet")]


def pretrained_call(name: str) -> Call:
    model, tokens = pretrained(name.partition("-")[0]), torch.randint(1000, 20000, (8, 128))
    if name == "whisper":
        sound = torch.randn(1, 80, 3000)
        return lambda: model(sound, decoder_input_ids=tokens[:1, :32])
    if name != "smollm2-decode":
        return lambda: model(tokens if name == "minilm" else tokens[:1])
    with torch.inference_mode():
        cache = model(tokens[:1]).past_key_values

    def decode() -> None:
        for token in tokens[1, :4]:
            model(token.view(1, 1), past_key_values=cache)
        cache.crop(-4)

    return decode


def case_call(case: str) -> Call:
    kind, name = case.split(":")
    if name in PRETRAINED:
        return torch.inference_mode()(pretrained_call(name))  # type: ignore[no-any-return]
    model, batch, make_optimizer = JOBS[name.removesuffix("-last")](False)
    inputs, classes = batch()
    if name.endswith("-last"):
        model, inputs = (it.to(memory_format=torch.channels_last) for it in (model, inputs))
    if kind == "infer":
        model.eval()
        return torch.inference_mode()(lambda: model(inputs))  # type: ignore[no-any-return]
    optimizer = make_optimizer(model.parameters())
    return lambda: train_step(model, optimizer, inputs, classes)


def side(ours: bool) -> Any:
    return isobit.torch.repeatable(strict=True) if ours else contextlib.nullcontext()


def compare(call: Call, pairs: int) -> Comparison:
    def sampler(ours: bool) -> Callable[[], float]:
        with side(ours):
            call()

        def sample() -> float:
            with side(ours):
                wait_until_idle()
                first = seconds_per_call(repeating(call), 1)
                return first if first > 0.1 else seconds_per_call(repeating(call), int(0.1 / first))

        return sample

    return compare_samples(sampler(True), sampler(False), pairs)


def time_jobs(cases: list[str], threads: list[int], pairs: int) -> None:
    ratios: dict[str, list[float]] = {}
    for case in cases:
        call = case_call(case)
        for count in threads:
            torch.set_num_threads(count)
            result = compare(call, pairs)
            ratios.setdefault(case.partition(":")[0], []).append(result.ratio)
            print(f"{case:22} {count} threads {result} {1e3 * result.ours:8.1f} ms", flush=True)
    for kind, values in ratios.items():
        target = {"train": 1.15, "infer": 1.3}[kind]
        report_target(f"{kind}, geometric mean", statistics.geometric_mean(values), target)
        report_target(f"{kind}, lowest", min(values), 0.9)


def time_tiny_operators() -> None:
    x, row, image = torch.rand(8, 8), torch.rand(8), torch.rand(1, 2, 4, 4)
    y, filters, labels = x + torch.eye(8), torch.rand(2, 2, 3, 3), torch.arange(8)
    definite, grid, lstm = y @ y.T, torch.rand(1, 4, 4, 2), torch.nn.LSTM(8, 8)
    lstm(x)[0].sum().backward()
    adam = torch.optim.Adam(lstm.parameters(), fused=True)
    calls: dict[str, Call] = {
        "mm": lambda: torch.mm(x, y),
        "linear": lambda: functional.linear(x, y, row),
        "add": lambda: x + y,
        "mul": lambda: x * 2.5,
        "addcmul": lambda: torch.addcmul(x, x, y, value=0.3),
        "remainder": lambda: x % 2.5,
        "exp": x.exp,
        "relu": x.relu,
        "gelu": lambda: functional.gelu(x),
        "sum": x.sum,
        "mean": lambda: x.mean(0),
        "norm": lambda: torch.linalg.vector_norm(x),
        "softmax": lambda: x.softmax(1),
        "layer_norm": lambda: functional.layer_norm(x, [8], row, row),
        "cross_entropy": lambda: functional.cross_entropy(x, labels),
        "conv2d": lambda: functional.conv2d(image, filters),
        "attention": lambda: functional.scaled_dot_product_attention(image, image, image),
        "dropout": lambda: functional.dropout(x),
        "randn": lambda: torch.randn(8, 8),
        "arange": lambda: torch.arange(8.0),
        "interpolate": lambda: functional.interpolate(image, 8, mode="bilinear"),
        "solve": lambda: torch.linalg.solve(y, x),
        "inv": lambda: torch.linalg.inv(y),
        "det": lambda: torch.linalg.det(y),
        "slogdet": lambda: torch.linalg.slogdet(y),
        "cholesky": lambda: torch.linalg.cholesky(definite),
        "solve_triangular": lambda: torch.linalg.solve_triangular(y, x, upper=True),
        "qr": lambda: torch.linalg.qr(y),
        "eigh": lambda: torch.linalg.eigh(definite),
        "svd": lambda: torch.linalg.svd(y),
        "eig": lambda: torch.linalg.eig(y),
        "lstsq": lambda: torch.linalg.lstsq(y, x),
        "cdist": lambda: torch.cdist(x, y),
        "batch_norm": lambda: functional.batch_norm(x, None, None, row, row, training=True),
        "group_norm": lambda: functional.group_norm(image, 2),
        "max_pool": lambda: functional.max_pool2d(image, 2),
        "cumsum": lambda: x.cumsum(0),
        "var": lambda: x.var(0),
        "index_add": lambda: x.index_add(0, labels, y),
        "embedding": lambda: functional.embedding(labels, x),
        "embedding_bag": lambda: functional.embedding_bag(labels.view(2, 4), x),
        "grid_sample": lambda: functional.grid_sample(image, grid, align_corners=False),
        "multinomial": lambda: torch.multinomial(row, 1),
        "lstm": lambda: lstm(x.unsqueeze(1)),
        "fused_adam": adam.step,
        "fft": lambda: torch.fft.rfft(x),
    }
    for name, (ours_time, stock_time) in time_on_both_sides(calls, 100).items():
        label = f"the cost of {name}, {1e6 * ours_time:.1f} us"
        report_target(label, ours_time / stock_time, 3, at_most=True)


def time_large_operators() -> None:
    """Those that no job above has, and that are known to lose."""
    images, grid = torch.rand(8, 32, 64, 64), torch.rand(8, 64, 64, 2) * 2 - 1
    leaves = [it.clone().requires_grad_() for it in (images, grid)]
    table, bags = torch.rand(100_000, 64), torch.randint(100_000, (2048, 20))
    signals, planes = torch.rand(256, 1024), torch.rand(16, 128, 128)
    calls: dict[str, Call] = {
        "grid_sample": lambda: functional.grid_sample(images, grid, align_corners=False),
        "its gradients too": lambda: torch.autograd.grad(
            functional.grid_sample(leaves[0], leaves[1], align_corners=False), leaves, images
        ),
        "embedding_bag": lambda: functional.embedding_bag(bags, table),
        "rfft": lambda: torch.fft.rfft(signals),
        "fft2": lambda: torch.fft.fft2(planes),
    }
    torch.set_num_threads(1)
    for name, (ours_time, stock_time) in time_on_both_sides(calls, 5).items():
        print(f"{name:22} 1 thread   {stock_time / ours_time:4.2f} {1e3 * ours_time:8.1f} ms")


def time_on_both_sides(calls: dict[str, Call], count: int) -> dict[str, list[float]]:
    """Our seconds for each call, and stock's."""
    times: dict[tuple[str, bool], list[float]] = {}
    for ours in [True, False] * 5:
        with side(ours):
            for name, call in calls.items():
                call()
                times.setdefault((name, ours), []).append(seconds_per_call(repeating(call), count))
    return {name: [statistics.median(times[name, it]) for it in (True, False)] for name in calls}


def peak_memory(case: str, ours: bool) -> int:
    words = [sys.executable, __file__, "--peak-of", "ours" if ours else "stock", case]
    return int(subprocess.run(words, check=True, capture_output=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="such as train:gpt, tiny or large; by default all")
    parser.add_argument("--threads", type=int, nargs="+", default=thread_counts())
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--memory", action="store_true", help="compare peak memory instead")
    parser.add_argument("--peak-of", help=argparse.SUPPRESS)
    options = parser.parse_args()
    cases = [it for it in options.cases or CASES if it not in ("tiny", "large")]
    if options.peak_of:
        with side(options.peak_of == "ours"):
            repeating(case_call(cases[0]))(3)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    elif options.memory:
        for case in cases:
            ratio = peak_memory(case, True) / peak_memory(case, False)
            report_target(f"the peak memory of {case}", ratio, 1.1, at_most=True)
    else:
        if not options.cases or "tiny" in options.cases:
            time_tiny_operators()
        if not options.cases or "large" in options.cases:
            time_large_operators()
        time_jobs(cases, options.threads, options.pairs)


if __name__ == "__main__":
    main()
