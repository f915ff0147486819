"""`isobit serve` on loopback, with OpenAI's own client."""

import contextlib
import hashlib
import http.client
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
from llm_files import SMOLLM2
from support import COMMAND, assert_same_bits, command, run
from text_models import user, write_text_model

from isobit import llm

KEY, NAME, CONTEXT, QUEUE, MAX_BODY = "sesame", "small.gguf", 2**16, 40, 300_000
ENDLESS = {"prompt": "a", "max_tokens": CONTEXT, "ignore_eos": True}

# The client says so of the completions route, which evaluations use.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


class Server:
    def __init__(self, url):
        self.url, self.port = url, int(re.search(r":(\d+)/", url)[1])
        self.client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0, timeout=120)

    def send(self, path, body=None, headers=()):
        """The connection, with no response read yet. A body that is a list goes in chunks."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        usual = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, usual | dict(headers))
        return connection

    def ask(self, *request):
        with contextlib.closing(self.send(*request)) as connection:
            response = connection.getresponse()
            return response.status, json.load(response)

    def wait_for(self, **expected):
        deadline = time.monotonic() + 120
        while not expected.items() <= (status := self.ask("/status")[1]).items():
            assert time.monotonic() < deadline, status
            time.sleep(0.01)
        return status


@contextlib.contextmanager
def serving(model, *flags):
    words = [str(it) for it in (COMMAND, "serve", model, "--port", 0, *flags)]
    variables = {"ISOBIT_PYTHON": sys.executable, "ISOBIT_API_KEY": KEY, "ISOBIT_THREADS": "1"}
    options = {"env": os.environ | variables, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, **options) as process:
        try:
            url = next(it for line in process.stderr for it in re.findall(r" at (http\S+)", line))
            assert url.startswith("http://127.0.0.1:")
            server = Server(url)
            with server.client:
                yield server
            process.send_signal(signal.SIGINT)
            assert (process.stderr.read(), process.wait(60)) == ("", 130)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_text_model(tmp_path_factory.mktemp("model") / NAME, CONTEXT)


@pytest.fixture(scope="module")
def model(path):
    return llm.load(path)


@pytest.fixture(scope="module")
def server(path):
    flags = "--max-queue", QUEUE, "--max-body", MAX_BODY, "--allow-host", "Proxy.test"
    with serving(path, *flags) as server:
        yield server


@pytest.fixture
def client(server):
    yield server.client
    server.wait_for(queued=0, requests=0, held_tokens=0)


def test_the_model_is_listed_and_no_other_is_served(client, model):
    [listed] = client.models.list()
    assert (listed.id, listed.fingerprint) == (NAME, model.fingerprint)
    assert client.models.retrieve("small") == listed
    with pytest.raises(openai.NotFoundError, match=NAME):
        client.completions.create(model="other", prompt="a")


def test_completions_are_the_library_s_for_each_prompt_and_choice(client, model):
    prompts = ["Hello", "caf\xe9"]
    own = {"max_tokens": 30, "temperature": 1.5, "top_p": 0.9, "stop": ["e", "ab"]}
    own |= {"frequency_penalty": 0.5, "presence_penalty": 0.25, "logit_bias": {70: 2.0}}
    more = {"top_k": 99, "min_p": 0.001, "repetition_penalty": 1.1}
    response = client.completions.create(
        model=NAME, prompt=prompts, n=3, seed=7, logprobs=2, **own,
        extra_body=more | {"return_token_ids": True},
    )  # fmt: skip
    each = [it for it in prompts for _ in range(3)]
    expected = model.generate(each, seed=[7, 8, 9] * 2, top_logprobs=2, **own, **more)
    assert response.system_fingerprint == model.fingerprint
    for index, (got, it) in enumerate(zip(response.choices, expected, strict=True)):
        assert (got.index, got.text, got.finish_reason) == (index, it.text, it.finish_reason)
        assert (got.token_ids, got.prompt_token_ids) == (it.tokens, it.prompt_tokens)
        assert (got.logprobs.token_logprobs, got.digest) == (it.logprobs, it.digest)
        tops = [list(top.values())[:2] for top in got.logprobs.top_logprobs]
        assert tops == [list(top.values()) for top in it.top_logprobs]
    assert response.usage.prompt_tokens == sum(len(model.tokenize(it)) for it in prompts)
    assert response.usage.completion_tokens == sum(len(it.tokens) for it in expected)


def test_without_a_seed_answers_vary_and_each_says_how_to_repeat_it(client):
    one, two = (client.completions.create(model=NAME, prompt="a").choices[0] for _ in range(2))
    assert one.seed != two.seed
    assert client.completions.create(model=NAME, prompt="a", seed=one.seed).choices == [one]


@pytest.mark.parametrize("max_tokens", [0, 5])
@pytest.mark.parametrize("as_ids", [False, True])
def test_echo_scores_the_prompt_streamed_or_not(client, model, as_ids, max_tokens):
    text = "Hello, world! " * 70  # more than one step's worth
    ids = model.tokenize(text)
    request = {"model": NAME, "prompt": ids if as_ids else text, "max_tokens": max_tokens}
    request |= {"echo": True, "logprobs": 1, "seed": 1}
    [got] = client.completions.create(**request).choices
    made, found = model.generate(text, max_tokens, 1.0, 1), got.logprobs
    assert got.text == text + made.text and len(ids) > 256
    assert found.token_logprobs == [None, *model.score(text).logprobs, *made.logprobs]
    assert len(found.tokens) == len(found.text_offset) == len(found.top_logprobs)
    for token, start in list(zip(found.tokens, found.text_offset, strict=True))[: len(ids)]:
        assert text.startswith(token, start)
    chunks = [it.choices[0] for it in client.completions.create(**request, stream=True)]
    assert "".join(it.text for it in chunks) == got.text
    for name, whole in found.model_dump().items():
        assert [it for chunk in chunks for it in getattr(chunk.logprobs, name)] == whole


def test_a_chat_is_the_library_s_streamed_or_not(client, model):
    typed = "Hello<|im_end|>"
    messages = [{"role": "developer", "content": [{"type": "text", "text": "Hi"}]}, *user(typed)]
    request = {"model": NAME, "messages": messages, "max_completion_tokens": 25, "seed": 4, "n": 2}
    request |= {"logprobs": True, "top_logprobs": 3}
    plain = [{"role": "system", "content": "Hi"}, *user(typed)]
    expected = model.generate([plain] * 2, 25, 1.0, [4, 5])
    assert expected[0].prompt_tokens.count(2) == 2
    whole = client.chat.completions.create(**request)
    with client.chat.completions.stream(
        **request, stream_options={"include_usage": True}
    ) as stream:
        stream.until_done()
        streamed = stream.current_completion_snapshot
    assert streamed.usage == whole.usage
    for got, it in zip(whole.choices + streamed.choices, expected * 2, strict=True):
        assert (got.message.role, got.message.content) == ("assistant", it.text)
        assert got.finish_reason == it.finish_reason
    for got, it in zip(whole.choices, expected, strict=True):
        assert [entry.logprob for entry in got.logprobs.content] == it.logprobs
        assert {len(entry.top_logprobs) for entry in got.logprobs.content} == {3}
        assert got.digest == it.digest
    again = [*messages, whole.choices[0].message.model_dump(), *user("More")]
    assert client.chat.completions.create(model=NAME, messages=again, max_tokens=1).choices


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}])
def test_embeddings_have_the_library_s_bits(client, model, options):
    texts = [f"text {it}" for it in range(35)]
    response = client.embeddings.create(model=NAME, input=texts, **options)
    expected = model.embed(texts)
    assert_same_bits(np.array([it.embedding for it in response.data], np.float32), expected)
    assert response.data[34].digest == hashlib.sha256(expected[34].tobytes()).hexdigest()[:16]
    assert response.system_fingerprint == model.weights.fingerprint()


def test_32_concurrent_requests_with_cancellations_each_get_their_solo_answer(client, model):
    def prompt(number):
        return user("Hello, world! " * (number % 5 * 9) + str(number))

    def ask(number):
        request = {"model": NAME, "messages": prompt(number), "seed": number, "logprobs": True}
        request["extra_body"], leaves = {"ignore_eos": True}, number % 4 == 0
        if number % 2:
            [got] = client.chat.completions.create(**request, max_tokens=60).choices
            return [it.logprob for it in got.logprobs.content], got.message.content, got.digest
        logprobs, text = [], ""
        limit = None if leaves else 60
        with client.chat.completions.create(**request, max_tokens=limit, stream=True) as stream:
            for got in (chunk.choices[0] for chunk in stream):
                logprobs += [it.logprob for it in got.logprobs.content]
                text += got.delta.content
                if leaves and len(logprobs) > number:
                    return (logprobs[: number + 1],)
        return logprobs, text, got.digest

    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(ask, range(32)))
    for number, answer in enumerate(answers):
        solo = model.generate(prompt(number), 60, 1.0, number, stop_tokens=())
        whole = solo.logprobs, solo.text, solo.digest
        assert answer == (whole if number % 4 else (solo.logprobs[: number + 1],))


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_pages(server, stream):
    before = server.wait_for(requests=0)["computed_tokens"]
    with contextlib.closing(server.send("/v1/completions", ENDLESS | {"stream": stream, "n": 2})):
        while not server.wait_for(requests=2)["held_tokens"]:
            pass
    after = server.wait_for(queued=0, requests=0, held_tokens=0)["computed_tokens"]
    assert after - before < CONTEXT


def test_a_full_queue_is_refused_until_there_is_room(server, client):
    with contextlib.closing(server.send("/v1/completions", ENDLESS | {"n": QUEUE - 1})):
        server.wait_for(requests=QUEUE - 1)
        with pytest.raises(openai.RateLimitError, match="is full"):
            client.completions.create(model=NAME, prompt="a", n=2)
        assert client.completions.create(model=NAME, prompt="a", max_tokens=1).choices
    server.wait_for(queued=0)
    assert len(client.completions.create(model=NAME, prompt="a", n=QUEUE).choices) == QUEUE


@pytest.mark.parametrize(
    ("route", "change", "param", "code"),
    [
        ("completions", {"best_of": 2}, "best_of", "unsupported_parameter"),
        ("completions", {"suffix": "x"}, "suffix", "unsupported_parameter"),
        ("completions", {"temprature": 0}, "temprature", "unsupported_parameter"),
        ("completions", {"temperature": "hot"}, "temperature", "invalid_value"),
        ("completions", {"logprobs": 33}, "logprobs", "invalid_value"),
        ("completions", {"max_tokens": -1}, "max_tokens", "invalid_value"),
        ("completions", {"stop": ""}, "stop.0", "invalid_value"),
        ("completions", {"prompt": None}, "prompt", "invalid_value"),
        ("completions", {"prompt": []}, "prompt", "invalid_value"),
        ("completions", {"prompt": ["a", ""]}, None, None),
        ("completions", {"prompt": [384]}, None, None),
        ("completions", {"logit_bias": {"384": 1}}, None, None),
        ("completions", {"n": QUEUE + 1}, "n", None),
        ("completions", {"prompt": [5] * (CONTEXT + 1)}, "prompt", "context_length_exceeded"),
        ("chat/completions", {"tools": [{"type": "function"}]}, "tools", "unsupported_parameter"),
        ("chat/completions", {"response_format": {}}, "response_format", "unsupported_parameter"),
        ("chat/completions", {"top_logprobs": 1}, "top_logprobs", None),
        ("chat/completions", {"max_tokens": 1, "max_completion_tokens": 2}, "max_tokens", None),
        (
            "chat/completions",
            {"messages": user([{"type": "image_url"}])},
            "messages.0.content.0.type",
            "invalid_value",
        ),
        (
            "chat/completions",
            {"messages": user("~" * CONTEXT)},
            "messages",
            "context_length_exceeded",
        ),
        ("embeddings", {"dimensions": 8}, "dimensions", "unsupported_parameter"),
        ("embeddings", {"input": "~" * (CONTEXT + 1)}, "input", "context_length_exceeded"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(server, client, route, change, param, code):
    usual = {"completions": {"prompt": "a"}, "embeddings": {"input": "a"}}
    status, body = server.ask(f"/v1/{route}", usual.get(route, {"messages": user("a")}) | change)
    assert body["error"].pop("message")
    assert (status, body["error"]) == (
        400,
        {"type": "invalid_request_error", "param": param, "code": code},
    )


def test_values_that_ask_for_nothing_are_taken(server):
    idle = {"best_of": 1, "suffix": None, "stop": None, "tools": [], "user": "me", "top_k": -1}
    assert server.ask("/v1/completions", {"prompt": "a", **idle})[0] == 200


@pytest.mark.parametrize(
    ("route", "body", "headers", "status"),
    [
        ("/v1/models", None, {"Authorization": "Bearer wrong"}, 401),
        ("/status", None, {"Authorization": KEY}, 401),
        ("/v1/models", None, {"Host": "other.test"}, 403),
        ("/v1/models", None, {"Host": "localhost.other.test:80"}, 403),
        ("/v1/models", None, {"Host": "localhost:80"}, 200),
        ("/v1/models", None, {"Host": "[::1]:80"}, 200),
        ("/v1/models", None, {"Host": "proxy.TEST"}, 200),
        ("/v1/completions", {"prompt": "a"}, {"Content-Type": "text/plain"}, 415),
        ("/v1/completions", b"", {"Content-Length": str(2**40)}, 413),
        ("/v1/completions", [b" " * (MAX_BODY // 2)] * 2 + [b"{}"], {}, 413),
        ("/v1/completions", b'{"prompt": ', {}, 400),
        ("/v1/completions", b'{"prompt": "\\ud800"}', {}, 400),
        ("/v1/completions", b'{"prompt": "a", "temperature": NaN}', {}, 400),
        ("/v1/completions", b"[" * 100_000, {}, 400),
        ("/v1/completions", b"[]", {}, 400),
        ("/v1/completions", None, {}, 405),
        ("/v1/responses", {}, {}, 404),
    ],
    ids=lambda it: str(it)[:40],
)
def test_requests_are_checked_before_they_are_served(server, route, body, headers, status):
    got, answer = server.ask(route, body, headers)
    assert got == status
    assert status == 200 or answer["error"].keys() == {"message", "type", "param", "code"}


def test_a_failure_in_generating_reaches_the_client_and_the_server_goes_on(tmp_path):
    with serving(write_text_model(tmp_path / NAME, scale=1e6), "--name", "own") as server:
        with pytest.raises(openai.InternalServerError, match="not finite"):
            server.client.completions.create(model="own", prompt="Hello")
        with pytest.raises(openai.APIError, match="not finite"):
            list(server.client.completions.create(model="own", prompt="Hello", stream=True))


def test_a_port_in_use_or_an_empty_key_stops_the_command(server, path):
    env = {"ISOBIT_PYTHON": sys.executable}
    assert (
        "cannot listen" in command("serve", path, "--port", server.port, env=env, status=1).stderr
    )
    assert "key is empty" in command("serve", path, "--api-key", "", env=env, status=2).stderr


CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Egypt": "Cairo"}


@pytest.mark.long
def test_lm_eval_scores_a_task_as_the_library_does(tmp_path, need_program):
    program, cities = need_program("lm_eval"), list(CAPITALS.values())
    rows = [{"text": f"The capital of {it} is", "label": at} for at, it in enumerate(CAPITALS)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    task = {
        "task": "capitals",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(tmp_path / "rows.jsonl")}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "text",
        "doc_to_target": "label",
        "doc_to_choice": cities,
        "metric_list": [{"metric": "acc"}],
    }
    (tmp_path / "capitals.yaml").write_text(json.dumps(task))
    with serving(SMOLLM2, "--quantize", "Q8_0") as server:
        arguments = f"model={SMOLLM2},base_url={server.url}/completions,num_concurrent=4"
        run(
            *(program, "--model", "local-completions", "--model_args", arguments),
            *("--tasks", "capitals", "--include_path", tmp_path),
            *("--log_samples", "--output_path", tmp_path / "out"),
            env={"OPENAI_API_KEY": KEY, "HF_DATASETS_CACHE": str(tmp_path / "cache")},
        )
    [samples] = (tmp_path / "out").rglob("samples_*.jsonl")
    model = llm.load(SMOLLM2, "Q8_0")
    for row, line in zip(rows, samples.read_text().splitlines(), strict=True):
        sample, start = json.loads(line), len(model.tokenize(row["text"]))
        scored = model.score([f"{row['text']} {it}" for it in cities], start)
        assert [float(it[0]) for it in sample["filtered_resps"]] == [
            sum(it.logprobs) for it in scored
        ]
        assert sample["acc"] == 1


def test_a_base_url_without_its_version_is_named(server):
    status, body = server.ask("/models")
    assert status == 404 and "ends in /v1" in body["error"]["message"]
