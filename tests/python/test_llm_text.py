"""isobit.llm on text, and `isobit generate`."""

import json
import multiprocessing
import os
import pickle
import pty
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from llm_files import SMOLLM2, write_gguf
from seeded_models import small_llama
from support import COMMAND, assert_same_bits, command
from text_models import small_tokenizer, user, write_text_model

from isobit import llm
from isobit.llm._folder_tokenizer import read_folder_tokenizer

PROMPTS = ["Hello, world!", "caf\xe9 " * 30, user("Hello"), [5, 6, 7], "Hello, world! It's"]
OPTIONS = {"max_tokens": 40, "temperature": 1.0, "seed": 3}
IN_THIS_PYTHON = {"ISOBIT_PYTHON": sys.executable, "PYTHONUTF8": "1"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_text_model(tmp_path_factory.mktemp("model") / "small.gguf")


@pytest.fixture(scope="module")
def model(path):
    return llm.load(path)


def requests_left(model):
    return model._generator().engine.info().requests


def test_greedy_text_follows_the_logits(model):
    prompt = model.tokenize("Hello, world!")
    assert prompt == small_tokenizer().encode("Hello, world!").ids
    assert model.detokenize(prompt) == "Hello, world!"
    result = model.generate("Hello, world!", max_tokens=12, stop_tokens=())
    logits = model.logits(prompt + result.tokens)[len(prompt) - 1 : -1]
    assert (logits.dtype, logits.shape) == (np.float32, (12, 384))
    assert result.tokens == logits.argmax(1).tolist()
    expected = logits.max(1) - np.log(np.exp(logits.astype(float)).sum(1))
    assert result.logprobs == pytest.approx(expected, abs=1e-5)
    assert (result.prompt_tokens, result.finish_reason) == (prompt, "length")
    assert result.fingerprint == model.fingerprint == model.weights.fingerprint("f16")


def test_the_text_is_the_tokenizer_s_decoding_streamed_or_not(model):
    results = model.generate(["a"] * 20, 60, 2.0, range(20))
    assert len({it.text for it in results}) == 20
    assert {it.finish_reason for it in results} == {"stop", "length"}
    for seed, result in enumerate(results):
        assert result.text == small_tokenizer().decode(result.tokens)
        assert (result.tokens[-1] in (0, 2)) == (result.finish_reason == "stop")
        assert "".join(model.stream("a", max_tokens=60, temperature=2.0, seed=seed)) == result.text


def test_a_list_gives_each_prompt_its_solo_answer_and_so_do_threads(model, path):
    solo = [llm.load(path, batch_tokens=7).generate(it, **OPTIONS) for it in PROMPTS]
    assert model.generate(PROMPTS, **OPTIONS) == solo
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda it: model.generate(it, **OPTIONS), PROMPTS * 4)) == solo * 4
    assert model.generate([]) == []
    assert model.generate(np.array([[5, 6, 7]]), **OPTIONS) == [solo[3]]


def test_a_stop_string_ends_the_text_wherever_tokens_cut_it(model):
    whole = model.generate("a", stop_tokens=(), **OPTIONS)
    for start in range(len(whole.text) - 4):
        stop = whole.text[start : start + 3]
        options = {"stop": [stop, whole.text[:2] + "never"], "stop_tokens": (), **OPTIONS}
        result = model.generate("a", **options)
        assert (result.text, result.finish_reason) == (whole.text.partition(stop)[0], "stop")
        assert result.tokens == whole.tokens[: len(result.tokens)]
        assert "".join(model.stream("a", **options)) == result.text
    unfinished = whole.text[-2:] + "never"
    assert model.generate("a", stop=unfinished, stop_tokens=(), **OPTIONS) == whole


def test_scoring_checks_a_result(model):
    whole = model.generate("Hello", top_logprobs=2, **OPTIONS)
    stopped = model.generate("Hello", top_logprobs=2, stop=whole.text[9:12], **OPTIONS)
    assert stopped.digest != whole.digest
    for it in whole, stopped:
        again = model.score(it.prompt_tokens + it.tokens, len(it.prompt_tokens), top_logprobs=2)
        assert (again.tokens, again.logprobs, again.digest) == (it.tokens, it.logprobs, it.digest)
        assert again.top_logprobs == it.top_logprobs and len(it.top_logprobs[0]) == 2


def test_an_open_stream_holds_nothing_up_and_closing_it_cancels(model):
    stream = model.stream("a", **OPTIONS | {"max_tokens": None, "stop_tokens": ()})
    next(stream)
    assert model.generate("b", 3).tokens[0] == model.logits("b")[-1].argmax()
    assert requests_left(model) == 1
    stream.close()
    assert requests_left(model) == 0


def test_embeddings_are_those_of_the_tokens(model):
    texts = ["Hello", "caf\xe9 " * 30]
    rows = model.embed(texts)
    assert_same_bits(rows, model.weights.embed(map(model.tokenize, texts)))
    assert_same_bits(model.embed(texts[1]), rows[1])
    assert_same_bits(model.embed(texts[1], truncate=4), model.embed(model.tokenize(texts[1])[:4]))
    assert model.embed([]).shape == (0, 64)
    with pytest.raises(ValueError, match="700"):
        model.embed(["\0" * 701])


@pytest.mark.parametrize(
    ("prompt", "options", "error", "message"),
    [
        (["a", "\0" * 701], {}, ValueError, "context"),
        ("", {}, ValueError, "empty|no tokens|length"),
        ("a", {"stop": ""}, ValueError, "stop string is empty"),
        ("a", {"temperature": -1}, ValueError, "temperature"),
        ("a", {"beams": 2}, TypeError, "beams"),
        (["a"], {"seed": [1, 2]}, ValueError, "2 seeds for 1 prompts"),
        ([384], {}, ValueError, "outside the vocabulary"),
        ([{"role": "user"}], {}, ValueError, "'content'"),
        ([{"role": "User", "content": "a"}], {}, ValueError, "role 'User' is not one of"),
        (user([{"type": "image_url"}]), {}, ValueError, "must be text"),
        (b"a", {}, TypeError, "not bytes"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_nothing(model, prompt, options, error, message):
    with pytest.raises(error, match=message):
        model.generate(prompt, **options)
    assert requests_left(model) == 0


def test_logits_that_overflow_are_an_error_that_names_the_cure(tmp_path):
    path = write_text_model(tmp_path / "large.gguf", scale=1e6)
    with pytest.raises(FloatingPointError, match="f32"):
        llm.load(path).generate("Hello")
    assert len(llm.load(path, cache_type="f32").generate("Hello", 2).tokens) == 2


def test_a_model_with_no_tokenizer_takes_ids(tmp_path):
    model = llm.load(write_gguf(tmp_path / "bare.gguf", "llama", *small_llama()))
    assert model.generate([1, 2], 1).tokens == [model.logits([1, 2])[-1].argmax()]
    with pytest.raises(ValueError, match="has no tokenizer"):
        model.generate("a")


def assert_as_if_local(model, executor):
    prompts, options = PROMPTS * 3, OPTIONS | {"seed": range(15), "stop": "e"}
    assert model.generate(prompts, executor=executor, **options) == model.generate(
        prompts, **options
    )
    assert_same_bits(model.embed(prompts, executor=executor), model.embed(prompts))


def test_dask_gives_the_local_results(model, need_module):
    distributed = need_module("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        distributed.LocalCluster(n_workers=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        assert_as_if_local(model, client)


def test_a_worker_loads_the_same_model_or_refuses(tmp_path):
    path = write_text_model(tmp_path / "changing.gguf")
    model = llm.load(path, "Q8_0", cache_type="f32")
    assert pickle.loads(pickle.dumps(model)) is model
    write_text_model(path, scale=2.0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.raises(ValueError, match=f"but {model.fingerprint} where it was first loaded"):
            model.generate(["a"], executor=pool)
        write_text_model(path)
        assert_as_if_local(model, pool)


def generate(*words, **options):
    return command("generate", *words, env=IN_THIS_PYTHON, text=False, **options)


def test_the_command_prints_the_library_s_answer(model, path):
    flags = "--max-tokens", 40, "--temperature", 1, "--seed", 3, "--top-k", 50
    messages = [{"role": "system", "content": "Be brief."}, *user("caf\xe9")]
    expected = model.generate(messages, top_k=50, **OPTIONS)
    shown = generate(path, "--prompt", "caf\xe9", "--system", "Be brief.", *flags)
    assert shown.stdout.decode() == expected.text + "\n"
    assert f"fingerprint {model.fingerprint}, digest {expected.digest}" in shown.stderr.decode()
    record = json.loads(generate(path, "--raw", "--json", *flags, input=b"Hello").stdout)
    expected = model.generate("Hello", top_k=50, **OPTIONS)
    assert (record["logprobs"], record["digest"]) == (expected.logprobs, expected.digest)


def test_on_a_terminal_the_command_chats_and_remembers(model, path):
    controls = set(map(chr, range(32))) - set("\t\r\n")
    ours, theirs = pty.openpty()
    words = [COMMAND, "generate", path, "--max-tokens", "40", "--temperature", "1", "--seed", "3"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = (
        os.environ | IN_THIS_PYTHON | {"TERM": "dumb", "TQDM_NCOLS": "60", "TQDM_NROWS": "9"}
    )

    def read_until(mark, seen=b""):
        while not seen.endswith(mark):
            seen += os.read(ours, 1)
        return seen.decode()

    def ask(line):
        os.write(ours, f"{line}\n".encode())
        return read_until(b"\n> ")

    with subprocess.Popen(words, env=environment, **streams) as process:
        os.close(theirs)
        try:
            assert "loading" in read_until(b"\n> ")
            answers = ((it, model.generate(user(it), **OPTIONS)) for it in "abcdefghijklmnop")
            word, first = next(it for it in answers if controls & set(it[1].text))
            history = [*user(word), {"role": "assistant", "content": first.text}, *user("two")]
            shown = ask(word)
            assert first.digest in shown and "context" in ask("~" * 800)
            assert not controls & set(shown)
            assert model.generate(history, **OPTIONS).digest in ask("two")
            ask("/clear")
            assert first.digest in ask(word)
            os.write(ours, b"/exit\n")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)


def test_the_commands_say_what_is_wrong(tmp_path):
    assert b"no such model" in generate(tmp_path / "absent.gguf", status=1).stderr
    command("generate", status=2)
    for name in "generate", "serve":
        assert f"isobit {name} MODEL" in command("--help").stdout
        absent = command(name, "m", env={"ISOBIT_PYTHON": str(tmp_path / "python")}, status=1)
        assert "pip install 'isobit[llm]'" in absent.stderr
    (tmp_path / "uvicorn.py").write_text("raise ModuleNotFoundError('no uvicorn')")
    hidden = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])
    absent = command("serve", "m", env=IN_THIS_PYTHON | {"PYTHONPATH": hidden}, status=1)
    assert "pip install 'isobit[llm]'" in absent.stderr


def test_minilm_embeds_text_and_does_not_generate():
    model = llm.load("sentence-transformers/all-MiniLM-L6-v2")
    cat, kitten, tax = model.embed(["A cat sleeps.", "A kitten is napping.", "Taxes are due."])
    assert cat @ kitten > 0.5 > 0.2 > cat @ tax
    with pytest.raises(ValueError, match="only embeds"):
        model.generate("a")


@pytest.mark.long
def test_smollm2_answers_a_question():
    result = llm.load(SMOLLM2, "Q8_0").generate(user("What is the capital of France?"))
    assert "Paris" in result.text and result.finish_reason == "stop"


@pytest.mark.parametrize("stop_tokens", [None, ()])
def test_a_stop_string_may_be_a_special_token(model, stop_tokens):
    options = {"max_tokens": 3, "logit_bias": {1: 100}, "stop_tokens": stop_tokens}
    assert model.generate("a", **options).tokens == [1, 1, 1]
    result = model.generate("a", stop=model.detokenize([1]), **options)
    assert (result.tokens, result.text, result.finish_reason) == ([1], "", "stop")


def test_scoring_starts_within_the_prompt_or_at_its_end(model):
    assert model.score([5, 6, 7], start=3).tokens == []  # as checks an empty generation
    with pytest.raises(ValueError, match="start is 4, past the prompt's 3 tokens"):
        model.score([[5, 6, 7, 8, 9], [5, 6, 7]], start=4)


def test_ids_are_truncated_as_their_text_is(path, tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\na\nb\n")
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    model = llm.load(path)
    model._tokenizer = read_folder_tokenizer(tmp_path)
    for given in "A b b a", [1, 3, 4, 4, 3, 2]:
        assert_same_bits(model.embed(given, truncate=4), model.embed([1, 3, 4, 2]))
        with pytest.raises(ValueError, match="adds 2 tokens"):
            model.embed(given, truncate=2)
    assert_same_bits(model.embed([3, 4, 4, 3], truncate=3), model.embed([3, 4, 4]))


def test_a_wrong_option_or_a_list_for_one_prompt_is_named(model):
    with pytest.raises(TypeError, match="no option 'max_new_tokens': choose from max_tokens"):
        model.generate("a", max_new_tokens=2)
    with pytest.raises(TypeError, match="one prompt"):
        list(model.stream(["a", "b"]))
