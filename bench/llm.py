"""Language models against a native llama.cpp on the same GGUF files, and MiniLM against ONNX
Runtime. llama.cpp runs with flash attention and without, and the faster counts. isobit's time
includes drawing each token, its log-probability and its digest; llama.cpp's ends at the logits."""

import argparse
import functools
import itertools
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import llm_peer
import numpy as np
from llm_files import write_1b_shapes, write_smollm2
from measure import (
    compare,
    compare_samples,
    read_bandwidth,
    repeating,
    thread_counts,
    wait_until_idle,
)

import isobit
from isobit.llm import Engine, Request, Weights

KINDS = ["F16", "Q8_0", "Q4_0", "Q4_K_M"]
CASES = ["prompt", "0", "512", "4096", "concurrent", "memory"]
PROMPT, SEQUENCES, CONCURRENT_DEPTH = 512, 8, 32
STEPS = 6  # in a sample of decoding
ROOM = 256  # in a cache, beyond the depth
MINILM = "all-MiniLM-L6-v2"

Sample = Callable[[], float]
_seeds = itertools.count()


def fresh_tokens(count: int) -> list[int]:
    tokens: list[int] = np.random.default_rng(next(_seeds)).integers(8000, size=count).tolist()
    return tokens


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def our_prompt(engine: Engine) -> float:
    request = Request(fresh_tokens(PROMPT), 1)
    return seconds(lambda: engine.run([request])) / PROMPT


def peer_prompt(context: llm_peer.Context) -> float:
    tokens = fresh_tokens(PROMPT)
    return seconds(lambda: context.prompt(tokens)) / PROMPT


def our_decoding(engine: Engine, prompts: list[list[int]]) -> float:
    """After the first sample, the prompts are in the cache."""
    requests = [engine.add(Request(tokens, ROOM // 2)) for tokens in prompts]
    while len(engine.step()) < len(prompts):
        continue
    took = seconds(lambda: [engine.step() for _ in range(STEPS)])
    for request in requests:
        engine.cancel(request)
    return took / STEPS / len(prompts)


def peer_decoding(context: llm_peer.Context, depth: int, sequences: int) -> float:
    def step(position: int) -> None:
        context.decode((it, position, 100 + it, True) for it in range(sequences))

    context.truncate(depth)
    step(depth)
    return seconds(lambda: [*map(step, range(depth + 1, depth + 1 + STEPS))]) / STEPS / sequences


def peer_at_depth(
    model: llm_peer.Model, depth: int, sequences: int, flash: bool
) -> llm_peer.Context:
    """Its cache is no larger than the case needs."""
    context = llm_peer.Context(model, max(depth + ROOM, PROMPT), sequences, flash)
    if sequences > 1:
        for it in range(sequences):
            context.decode((it, i, token, False) for i, token in enumerate(fresh_tokens(depth)))
    elif depth:
        context.fill(fresh_tokens(32), depth)
    return context


def idle_first(sample: Sample, threads: int) -> Sample:
    def take() -> float:
        if threads > 1:
            wait_until_idle()
        return sample()

    return take


@functools.cache
def bandwidth(threads: int) -> float:
    return read_bandwidth(isobit.hardware().isas[-1], threads)


def cache_bytes_per_token(path: Path) -> int:
    file = isobit.gguf.open(path)
    return (
        4 * int(file.metadata["llama.block_count"]) * file.tensors["blk.0.attn_k.weight"].shape[0]
    )


def time_case(
    case: str,
    weights: Weights,
    model: llm_peer.Model,
    options: argparse.Namespace,
) -> Iterator[str]:
    sequences = SEQUENCES if case == "concurrent" else 1
    depth = {"prompt": 0, "concurrent": CONCURRENT_DEPTH}.get(case, case.isdigit() and int(case))
    engine = Engine(weights, cache_tokens=sequences * max(depth + ROOM, PROMPT + 1))
    contexts = [peer_at_depth(model, depth, sequences, flash) for flash in (True, False)]
    ours: Sample = functools.partial(our_prompt, engine)
    peer: Callable[[llm_peer.Context], float] = peer_prompt
    if case != "prompt":
        prompts = [fresh_tokens(depth + 1) for _ in range(sequences)]
        ours = functools.partial(our_decoding, engine, prompts)
        peer = functools.partial(peer_decoding, depth=depth, sequences=sequences)
        ours()
    for threads in sorted(options.threads, reverse=True):
        for context in contexts:
            context.use_threads(threads)
        samples = {it: idle_first(functools.partial(peer, it), threads) for it in contexts}
        if len(contexts) > 1:
            tries = 1 if case == "prompt" else 2
            best = min(contexts, key=lambda it: min(samples[it]() for _ in range(tries)))
        pairs = options.pairs if case == "prompt" else 2 * options.pairs
        with isobit.using(threads=threads):
            result = compare_samples(idle_first(ours, threads), samples[best], pairs)
        line = f"{threads:3d}  {result}  {1 / result.ours:7.1f} {1 / result.peer:7.1f}"
        line += "  flash" if best.flash else "  plain"
        if case.isdigit():
            read = weights.nbytes + depth * cache_bytes_per_token(weights.path)
            line += f"  {read / result.ours / bandwidth(threads):4.0%} of the read bandwidth"
        yield line
    for context in contexts:
        context.close()


def resident_peak() -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0


def print_own_peak(side: str, path: Path) -> None:
    """What loading, a prompt and some decoding add to this process's peak."""
    before = resident_peak()
    if side == "isobit":
        Engine(Weights(path)).run([Request(fresh_tokens(PROMPT), STEPS + 1)])
    else:
        context = llm_peer.Context(llm_peer.Model(path), PROMPT + ROOM)
        context.use_threads(isobit.hardware().cores)
        context.prompt(fresh_tokens(PROMPT))
        peer_decoding(context, PROMPT, 1)
    print(resident_peak() - before)


def compare_memory(path: Path) -> str:
    ours, peer = (
        int(subprocess.check_output([sys.executable, __file__, "--peak-of", side, path])) / 2**20
        for side in ("isobit", "llama.cpp")
    )
    return f"peak of {ours:.0f} MiB against {peer:.0f}: {ours / peer:.2f} times"


def run_language_model(name: str, options: argparse.Namespace) -> None:
    write: Callable[[Path], None] = write_smollm2
    if name == "1b":
        name, write = (
            f"1b-{options.layers}",
            functools.partial(write_1b_shapes, layers=options.layers),
        )
    for kind in options.kinds:
        path = llm_peer.model_file(options.folder, name, kind, write)
        weights, model = Weights(path), llm_peer.Model(path)
        for case in options.cases:
            timed = time_case(case, weights, model, options)
            for line in [compare_memory(path)] if case == "memory" else timed:
                print(f"{name:8} {kind:7} {case:10} {line}", flush=True)
        model.close()


def run_minilm(options: argparse.Namespace) -> None:
    """A batch's texts have one length, so that ONNX Runtime pads nothing."""
    import onnxruntime
    from huggingface_hub import hf_hub_download

    weights = Weights(f"sentence-transformers/{MINILM}")
    graph = hf_hub_download(f"Xenova/{MINILM}", "onnx/model.onnx")
    for threads in options.threads:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(graph, settings)
        for texts, length in [(1, 16), (1, 128), (16, 32), (4, 256)]:
            ids = np.array([fresh_tokens(length) for _ in range(texts)])
            inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
            ours = repeating(functools.partial(weights.embed, ids))
            peer = repeating(functools.partial(session.run, None, inputs))
            with isobit.using(threads=threads):
                result = compare(ours, peer, threads, 2 * options.pairs)
            rates = f"{ids.size / result.ours:7.1f} {ids.size / result.peer:7.1f}"
            print(
                f"minilm   F32     {f'{texts} x {length}':10} {threads:3d}  {result}  {rates}",
                flush=True,
            )


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    models = ["smollm2", "1b", "minilm"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument(
        "--cases", nargs="*", choices=CASES, default=CASES, help="numbers are depths"
    )
    parser.add_argument("--layers", type=int, default=16, help="of the 1B model")
    parser.add_argument("--threads", nargs="+", type=int, default=thread_counts())
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=cache / "isobit-bench", help="keeps files")
    parser.add_argument("--peak-of", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peak_of:
        print_own_peak(options.peak_of[0], Path(options.peak_of[1]))
        return
    options.folder.mkdir(parents=True, exist_ok=True)
    print("model    kind    case   threads  ratio (quartiles)  tokens/s: ours, peer's")
    for name in options.models:
        if name == "minilm":
            run_minilm(options)
        else:
            run_language_model(name, options)


if __name__ == "__main__":
    main()
