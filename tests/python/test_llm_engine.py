"""The engine on a seeded model: what a result depends on, the sampler, and what is refused."""

import dataclasses
import os
import pickle
import random

import numpy as np
import pytest
from llm_files import write_gguf
from seeded_models import random_tokens, small_llama
from support import BUILD, assert_same_bits, python, run

import isobit
from isobit.llm import Engine, Finish, Request, Sampling, Weights


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = write_gguf(tmp_path_factory.mktemp("model") / "model.gguf", "llama", *small_llama())
    return Weights(path, quantize="Q8_0")


def altered(tmp_path, keys=(), tensors=(), architecture="llama"):
    """`None` removes a key or a tensor."""
    both = (own | dict(new) for own, new in zip(small_llama(), (keys, tensors), strict=True))
    kept = ({name: it for name, it in part.items() if it is not None} for part in both)
    return write_gguf(tmp_path / "altered.gguf", architecture, *kept)


def content(result):
    tokens, finish = result
    return [dataclasses.replace(it, request=0) for it in tokens], finish.reason, finish.digest


def solo(weights, request, **options):
    return Engine(weights, **options).run([request])[0]


def generated(weights, prompt, count, **sampling):
    return [it.id for it in solo(weights, Request(prompt, count, Sampling(**sampling)))[0]]


@pytest.mark.parametrize("cache_type", ["f16", "f32"])
def test_logits_depend_on_the_tokens_before_them_alone(weights, cache_type):
    tokens = random_tokens(300)
    with isobit.using(backend="reference"):
        expected = Engine(weights, cache_type).logits(tokens)
    assert isobit.last_run().formula == "model" and np.isfinite(expected).all()
    for batch, threads, isa in [(1, 1, "auto"), (7, 3, "avx2"), (33, 2, "auto"), (512, 5, "auto")]:
        with isobit.using(threads=threads, isa=isa, fidelity="envelope"):
            engine = Engine(weights, cache_type, batch_tokens=batch)
            assert_same_bits(engine.logits(tokens), expected)
            assert_same_bits(engine.logits(tokens[:41]), expected[:41])


def random_request(rng):
    shared = random_tokens(rng.choice([0, 31, 64, 130]), seed=rng.randrange(2))
    tokens = shared + random_tokens(rng.randint(not shared, 20), seed=rng.randrange(4))
    sampling = Sampling(temperature=rng.choice([0, 1]), top_p=0.9, seed=rng.randrange(3))
    score_from = rng.choice([None, None, rng.randint(1, len(tokens) + 1)])
    count, stops = rng.choice([(0, []), (5, []), (70, [7]), (70, [])])
    return Request(tokens, count, sampling, stops, rng.randrange(3), score_from)


@pytest.mark.parametrize(("cache_tokens", "batch_tokens"), [(224, 256), (224, 9), (4096, 50)])
def test_requests_that_come_and_go_each_give_their_solo_answer(weights, cache_tokens, batch_tokens):
    rng = random.Random(cache_tokens)
    engine = Engine(weights, cache_tokens=cache_tokens, batch_tokens=batch_tokens)
    waiting, running, finished = [random_request(rng) for _ in range(60)], {}, 0
    while waiting or running:
        while waiting and rng.random() < 0.4:
            request = waiting.pop()
            running[engine.add(request)] = request, []
        if running and len(waiting) > 20 and rng.random() < 0.15:
            engine.cancel(leaving := rng.choice(list(running)))
            del running[leaving]
        for event in engine.step():
            if isinstance(event, Finish):
                request, tokens = running.pop(event.request)
                assert content((tokens, event)) == content(solo(weights, request))
                finished += 1
            else:
                running[event.request][1].append(event)
    info = engine.info()
    assert finished > 40 and info.requests == info.held_tokens == 0 and info.reused_tokens
    assert (info.evictions > 0) == (cache_tokens == 224)


def test_a_prefix_is_computed_once_even_within_a_batch(weights):
    engine, prefix = Engine(weights), random_tokens(100)
    results = engine.run(Request([*prefix, last], 1) for last in range(4))
    assert [finish.cached_tokens for _, finish in results] == [0, 96, 96, 96]
    assert engine.info().computed_tokens == 101 + 3 * 5
    other = Request([*prefix[:40], *prefix[41:]], 1)
    moved = Request(prefix[32:], 1)
    assert [finish.cached_tokens for _, finish in engine.run([other, moved])] == [32, 0]


def test_the_least_recently_used_prefix_goes_first(weights):
    engine = Engine(weights, cache_tokens=5 * 32)
    a, b, c = (Request(random_tokens(65, seed), 1) for seed in range(3))
    found = [engine.run([it])[0][1].cached_tokens for it in (a, b, a, c, a, b)]
    assert found == [0, 0, 64, 0, 64, 0]


def test_generating_gives_the_logprobs_and_digest_of_scoring(weights):
    prompt = random_tokens(40)
    sampling = Sampling(temperature=1.3, top_k=20, repetition_penalty=1.2, seed=5)
    tokens, finish = solo(weights, Request(prompt, 60, sampling, top_logprobs=4))
    text = prompt + [it.id for it in tokens]
    scored = content(solo(weights, Request(text, top_logprobs=4, score_from=40)))
    as_scored = [dataclasses.replace(it, generated=False) for it in tokens]
    assert scored == content((as_scored, finish)) and len({it.digest for it in tokens}) == 60

    logits = Engine(weights).logits(text).astype(float)
    logprobs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    for token, row in zip(tokens, logprobs[39:], strict=False):
        assert token.generated and token.logprob == pytest.approx(row[token.id], abs=3e-6)
        assert [it for it, _ in token.top] == np.argsort(-row)[:4].tolist()
        assert [it for _, it in token.top] == pytest.approx(np.sort(row)[:-5:-1], abs=3e-6)


def test_generating_ends_at_a_stop_token_or_the_context(weights):
    free = generated(weights, [1], 20, temperature=2, seed=1)
    request = Request([1], 20, Sampling(temperature=2, seed=1), stop_tokens=[free[5]])
    tokens, finish = solo(weights, request)
    assert [it.id for it in tokens] == free[: free.index(free[5]) + 1] and finish.reason == "stop"
    tokens, finish = solo(weights, Request(random_tokens(60), 2**62), cache_tokens=50)
    assert [it.position for it in tokens] == [60, 61, 62, 63] and finish.reason == "length"
    assert content(solo(weights, Request([1], score_from=1))) == ([], "length", "0" * 16)


def test_the_c_example_generates_the_same(weights):
    *lines, last = run(BUILD / "bin" / "example_generate", weights.path, 4, 5).stdout.splitlines()
    request = Request([4, 5], 16, Sampling(temperature=0.75, seed=1))
    tokens, finish = solo(Weights(weights.path), request)
    printed = [(int(token), float.fromhex(logprob)) for token, logprob in map(str.split, lines)]
    assert printed == [(it.id, it.logprob) for it in tokens] and last == f"digest {finish.digest}"


def splitmix(state, index):
    z = (state + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def sample_by_sorting(logits, text, prompt_length, it):
    logits = logits.astype(float)
    seen = np.unique(text)
    logits[seen] *= np.where(logits[seen] > 0, 1 / it.repetition_penalty, it.repetition_penalty)
    counts = np.bincount(text[prompt_length:], minlength=logits.size)
    logits -= counts * it.frequency_penalty + (counts > 0) * it.presence_penalty
    logits[list(it.logit_bias)] += list(it.logit_bias.values())
    if not it.temperature:
        return logits.argmax()
    weights = np.exp((logits - logits.max()) / it.temperature)
    order = np.argsort(-logits, kind="stable")[: it.top_k or None]
    order = order[: np.searchsorted(weights[order].cumsum(), it.top_p * weights[order].sum()) + 1]
    kept = np.sort(order[weights[order] >= it.min_p])
    draw = splitmix(splitmix(it.seed % 2**64, 0), len(text)) / 2**64
    return kept[np.searchsorted(weights[kept].cumsum(), draw * weights[kept].sum())]


@pytest.mark.parametrize(
    "sampling",
    [
        Sampling(),
        Sampling(repetition_penalty=1.7),
        Sampling(frequency_penalty=0.6, presence_penalty=-0.4, logit_bias={3: 4.0, 89: -1.0}),
        Sampling(temperature=1, seed=-1),
        Sampling(temperature=3, top_k=5, seed=1),
        Sampling(temperature=3, top_p=0.6, seed=2),
        Sampling(temperature=3, top_p=0, seed=2),
        Sampling(temperature=2, min_p=0.3, seed=3),
        Sampling(temperature=4, top_k=40, top_p=0.8, min_p=0.2, presence_penalty=1, seed=2**63),
    ],
    ids=range(9),
)
def test_the_sampler_draws_what_its_definition_does(weights, sampling):
    text = random_tokens(9)
    text += [it.id for it in solo(weights, Request(text, 150, sampling))[0]]
    logits = Engine(weights).logits(text)
    drawn = [
        sample_by_sorting(logits[i - 1], np.array(text[:i]), 9, sampling) for i in range(9, 159)
    ]
    assert text[9:] == drawn


def test_draws_have_the_models_distribution(weights):
    engine, draws = Engine(weights), 4000
    results = engine.run(Request([5], 1, Sampling(temperature=4, seed=it)) for it in range(draws))
    counts = np.bincount([tokens[0].id for tokens, _ in results], minlength=weights.vocabulary)
    expected = np.exp(engine.logits([5])[0] / 4)
    expected *= draws / expected.sum()
    assert 50 < ((counts - expected) ** 2 / expected).sum() < 140  # chi-squared, of 89 degrees


def test_equal_logits_are_taken_by_their_ids(tmp_path):
    flat = Weights(altered(tmp_path, tensors={"output.weight": np.zeros((90, 64), np.float32)}))
    assert set(generated(flat, [9], 5)) == {0}
    assert set(generated(flat, [9], 99, temperature=1, top_k=3)) == {0, 1, 2}
    assert set(generated(flat, [9], 99, temperature=1, top_p=0.05)) == {0, 1, 2, 3, 4}
    assert [it for it, _ in solo(flat, Request([9], 1, top_logprobs=3))[0][0].top] == [0, 1, 2]


def test_a_request_whose_logits_are_not_finite_ends_by_itself(tmp_path):
    embeddings = small_llama()[1]["token_embd.weight"]
    spoiled = np.where(np.arange(90)[:, None] == 13, np.float32("nan"), embeddings)
    path = altered(tmp_path, tensors={"output.weight": embeddings, "token_embd.weight": spoiled})
    engine, sound = Engine(Weights(path), cache_tokens=64), Request([1, 2], 1)
    (tokens, finish), beside = engine.run([Request([1, 2, 13, 4, 5], 3, score_from=1), sound])
    assert finish.reason == "not_finite" and [it.position for it in tokens] == [1, 2]
    assert content(beside) == content(engine.run([sound])[0])
    assert content(beside) == content(solo(engine.weights, sound))
    with pytest.raises(ValueError, match=r"row 13 of the tensor 'token_embd\.weight'"):
        Weights(path, quantize="Q8_0")


def test_an_embedding_does_not_depend_on_its_batch(weights):
    texts = [random_tokens(length, length) for length in [1, 600, 33, *range(1, 90)]]
    for pooling in ("mean", "first", "last"):
        alone = np.concatenate([weights.embed([it], pooling) for it in texts])
        assert_same_bits(weights.embed(texts, pooling), alone)
    np.testing.assert_allclose(np.linalg.norm(alone, axis=1), 1, atol=1e-6)
    assert_same_bits(weights.embed(texts[:3], "none")[[0, 600, 633]], weights.embed(texts[:3]))
    assert weights.embed([]).shape == (0, 64)


def test_the_fingerprint_names_what_affects_the_logits(tmp_path, weights):
    plain = Weights(altered(tmp_path)).fingerprint("f16")
    assert Engine(Weights(altered(tmp_path, {"context_length": 99}))).fingerprint == plain
    nudged = small_llama()[1]["blk.1.ffn_down.weight"]
    nudged.view(np.uint32)[-1, -1] ^= 1
    changes = [
        {"tensors": {"blk.1.ffn_down.weight": nudged}},
        {"keys": {"rope.freq_base": 9999.0}},
        {"keys": {"attention.sliding_window": 50}},
        {"keys": {"attention.layer_norm_rms_epsilon": 1e-6}},
    ]
    others = [Weights(altered(tmp_path, **it)).fingerprint("f16") for it in changes]
    others += [Engine(weights).fingerprint, Engine(weights, "f32").fingerprint]
    assert len({plain, *others}) == 7 and plain.endswith("-f16-v1")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"architecture": "gemma3"}, "'gemma3' is not supported; these are: llama, qwen2"),
        ({"architecture": "qwen3"}, "lacks the tensor 'blk.0.attn_q_norm.weight'"),
        ({"keys": {"expert_count": 8}}, "'llama.expert_count' asks for a feature"),
        ({"keys": {"attention.head_count_kv": [2, 1]}}, "head_count_kv' asks for a feature"),
        ({"keys": {"rope.scaling.type": "yarn"}}, "scaling 'yarn' is not supported"),
        ({"keys": {"rope.dimension_count": 8}}, "dimension_count' is 8, but only 16"),
        ({"keys": {"attention.causal": False}}, "causal' is 0"),
        ({"keys": {"pooling_type": 4}}, "reranker"),
        ({"keys": {"block_count": None}}, "lacks the key 'llama.block_count'"),
        ({"keys": {"block_count": 2**30}}, "number of layers is 1073741824"),
        ({"keys": {"block_count": 1}}, "'blk.1.attn_norm.weight' belongs to a feature"),
        ({"keys": {"attention.head_count": 0}}, "number of heads is 0"),
        ({"keys": {"attention.head_count_kv": 3}}, "cannot share 3"),
        ({"keys": {"feed_forward_length": 97}}, "should be 97 x 64"),
        ({"keys": {"embedding_length": -1}}, "embedding_length' is -1"),
        ({"tensors": {"token_embd.weight": None}}, "lacks the tensor 'token_embd.weight'"),
        ({"tensors": {"blk.1.ffn_up.weight": None}}, "lacks the tensor 'blk.1.ffn_up.weight'"),
        ({"tensors": {"blk.0.attn_sinks.weight": np.ones(4, np.float32)}}, "attn_sinks"),
    ],
)
def test_a_model_that_cannot_be_honoured_is_refused_by_name(tmp_path, change, words):
    with pytest.raises(ValueError, match=words):
        Weights(altered(tmp_path, **change))


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (Request([]), "no tokens"),
        (Request([90]), "id 90, outside the vocabulary"),
        (Request([2**32]), "outside the vocabulary"),
        (Request([[1]]), "a list of token ids"),
        (Request([1] * 701), "701 tokens, but the context is 700"),
        (Request([1] * 700, 1), "with the output"),
        (Request([1], -1), "max_tokens"),
        (Request([1], stop_tokens=[-1]), "stop_tokens"),
        (Request([1], top_logprobs=33), "top_logprobs"),
        (Request([1], score_from=0), "score_from"),
        (Request([1], 1, Sampling(temperature=-1)), "temperature"),
        (Request([1], 1, Sampling(top_p=1.5)), "top_p"),
        (Request([1], 1, Sampling(min_p=float("nan"))), "min_p"),
        (Request([1], 1, Sampling(repetition_penalty=0)), "repetition_penalty"),
        (Request([1], 1, Sampling(logit_bias={1: float("inf")})), "bias"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_none_behind(weights, request_, words):
    engine = Engine(weights)
    with pytest.raises(ValueError, match=words):
        engine.run([Request([1], 5), request_])
    assert engine.info().requests == 0


def test_misuse_is_named(weights, tmp_path):
    for source in (tmp_path / "absent", "absent.gguf", "models/absent.gguf"):
        with pytest.raises(FileNotFoundError, match="no such model"):
            Weights(source)
    with pytest.raises(FileNotFoundError, match=r"config\.json"):
        Weights(tmp_path)
    with pytest.raises(ValueError, match="choose from q8_0"):
        Weights(weights.path, quantize="Q4_0")
    with pytest.raises(ValueError, match="sequence 1 has 701 tokens"):
        weights.embed([[1], [1] * 701])
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(weights)
    engine = Engine(weights)
    engine.add(Request([1], 1))
    with pytest.raises(RuntimeError, match="other requests"):
        engine.logits([1])
    with isobit.using(backend="blas"), pytest.raises(isobit.BackendError):
        engine.step()
    assert len(engine.step()) == 2


@pytest.mark.linux
def test_loading_leaves_one_copy_resident(tmp_path):
    path = write_gguf(tmp_path / "large.gguf", "llama", *small_llama(60000, width=256))
    code = f"""
import re, isobit.llm
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
isobit.llm.Weights({str(path)!r})
print(peak() - before)
"""
    assert 0.9 < int(python(code).stdout) / os.path.getsize(path) < 1.4
