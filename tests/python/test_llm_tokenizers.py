"""Tokenizers and chat templates, from folders and from GGUF metadata, against the originals."""

import io
import json
import os
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import sentencepiece
import tokenizers
from text_models import (
    AWKWARD,
    TEMPLATE,
    awkward_texts,
    bpe_metadata,
    gguf_keys,
    small_tokenizer,
    user,
)

from isobit import gguf
from isobit.llm._chat import ChatTemplate
from isobit.llm._folder_tokenizer import read_folder_tokenizer
from isobit.llm._gguf_tokenizer import read_gguf_tokenizer
from isobit.llm._tokenizer import Tokenizer

TEXTS = [*awkward_texts(), "a<|im_end|> b [SEP] c<|im_start|>"]


def hub_folder(name):
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=["*.json", "vocab.txt"]))


def original(folder):
    backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    backend.no_padding(), backend.no_truncation()
    return backend


def assert_same_ids(tokenizer, backend):
    for text in TEXTS:
        assert tokenizer.encode(text) == backend.encode(text).ids, ascii(text)


def spelled(tokenizer, ids):
    return b"".join(map(tokenizer.token_bytes, ids)).decode()


@pytest.fixture(scope="module")
def smollm2():
    return hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def minilm():
    return hub_folder("sentence-transformers/all-MiniLM-L6-v2")


def test_smollm2_has_its_own_ids_from_its_folder_and_from_gguf(smollm2):
    backend = original(smollm2)
    metadata = bpe_metadata(backend, "smollm") | gguf_keys(eos_token_id=2)
    for tokenizer in read_folder_tokenizer(smollm2), read_gguf_tokenizer(metadata):
        assert_same_ids(tokenizer, backend)
        assert tokenizer.stop_tokens == [0, 2]


def test_minilm_has_its_own_ids_from_each_of_its_files_and_from_gguf(minilm, tmp_path):
    backend = original(minilm)
    pieces = [backend.id_to_token(it) for it in range(backend.get_vocab_size())]
    control = backend.get_added_tokens_decoder()
    marked = [it[2:] if it.startswith("##") else f"\u2581{it}" for it in pieces]
    metadata = gguf_keys(
        model="bert",
        tokens=[pieces[it] if it in control else marked[it] for it in range(len(pieces))],
        token_type=[3 if it in control else 1 for it in range(len(pieces))],
        bos_token_id=101,
        unknown_token_id=100,
        seperator_token_id=102,
    )
    (tmp_path / "vocab.txt").write_text("\r\n".join(pieces) + "\r\n", "utf-8-sig")
    shutil.copy(minilm / "tokenizer_config.json", tmp_path)
    found = read_folder_tokenizer(minilm), read_folder_tokenizer(tmp_path)
    for tokenizer in (*found, read_gguf_tokenizer(metadata)):
        assert_same_ids(tokenizer, backend)
        assert len(tokenizer.encode("a " * 600)) == 602
        assert tokenizer.encode("a " * 600, limit=5) == [101, 1037, 1037, 1037, 102]


def sentencepiece_pair(prefixed=True):
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(AWKWARD[8:] + awkward_texts(40)[-40:]),
        model_writer=written,
        model_type="bpe",
        vocab_size=560,
        byte_fallback=True,
        character_coverage=0.98,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        add_dummy_prefix=prefixed,
        minloglevel=2,
    )
    own = sentencepiece.SentencePieceProcessor(model_proto=written.getvalue())
    ids = range(own.vocab_size())
    metadata = gguf_keys(
        model="llama",
        tokens=[own.id_to_piece(it) for it in ids],
        scores=[own.get_score(it) for it in ids],
        token_type=[2, 3, 3] + [6 if own.is_byte(it) else 1 for it in ids[3:]],
        unknown_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
        add_space_prefix=prefixed,
    )
    return own, read_gguf_tokenizer(metadata)


@pytest.mark.parametrize("prefixed", [True, False])
def test_sentencepiece_from_gguf_has_that_library_s_ids(prefixed):
    own, tokenizer = sentencepiece_pair(prefixed)
    assert tokenizer.adds_space == prefixed
    for text in TEXTS:
        ids = tokenizer.encode(text)
        assert ids == own.encode(text, add_bos=True), ascii(text)
        assert spelled(tokenizer, ids[1:]) == " " * (prefixed and text != "") + text


def test_qwen2_from_gguf_has_the_ids_of_transformers_class(need_module):
    model = json.loads(small_tokenizer().to_str())["model"]
    merges = [tuple(it) for it in model["merges"]]
    own = need_module("transformers").Qwen2Tokenizer(model["vocab"], merges).backend_tokenizer
    assert_same_ids(read_gguf_tokenizer(bpe_metadata(own, "qwen2")), own)


@pytest.mark.parametrize(
    ("pre", "words"),
    [
        ("llama-bpe", ["camelCase", "'S", " ", "123", "4", "/a", "!\n", "/"]),
        ("qwen2", ["camelCase", "'S", " ", "1", "2", "3", "4", "/a", "!\n", "/"]),
        ("tekken", ["camel", "Case", "'S", " ", "1", "2", "3", "4", "/a", "!\n/"]),
    ],
)
def test_a_pre_tokenizer_cuts_words_by_its_own_rules(pre, words):
    metadata = bpe_metadata(small_tokenizer(), pre) | gguf_keys(bos_token_id=1)
    tokenizer, text = read_gguf_tokenizer(metadata), "".join(words)
    spans = tokenizer.backend.pre_tokenizer.pre_tokenize_str(text)
    assert [text[start:end] for _, (start, end) in spans] == words
    assert tokenizer.encode("") == ([] if pre == "qwen2" else [1])


@pytest.mark.long
@pytest.mark.parametrize("name", ["llama-spm", "llama-bpe", "qwen2"])
def test_real_vocabularies_give_the_recorded_ids(name):
    if not (folder := os.environ.get("LLAMA_CPP_MODELS")):
        pytest.skip("set LLAMA_CPP_MODELS to the folder `models` of llama.cpp's sources")
    path = Path(folder, f"ggml-vocab-{name}.gguf")
    tokenizer = read_gguf_tokenizer(gguf.open(path).metadata)
    texts = Path(f"{path}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    lines = Path(f"{path}.out").read_text().splitlines()
    assert len(texts) > 40
    for text, line in zip(texts, lines, strict=True):
        assert tokenizer.encode(text, framed=False) == [int(it) for it in line.split()]


def test_the_bytes_of_tokens_join_to_the_text():
    tokenizer = Tokenizer(small_tokenizer(), [])
    for text in TEXTS:
        assert spelled(tokenizer, tokenizer.encode(text)) == text
    with pytest.raises(ValueError, match="surrogate"):
        tokenizer.encode("\ud800")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "rwkv"}, "the tokenizer 'rwkv' is not supported"),
        ({"pre": "falcon"}, "the pre-tokenizer 'falcon' is not supported"),
        ({"pre": None}, "lacks tokenizer.ggml.pre"),
        ({"merges": ["no such"]}, "merges do not fit"),
        ({"token_type": [1]}, "differ in length"),
        ({"add_bos_token": True}, "lacks tokenizer.ggml.bos_token_id"),
        ({"model": "llama", "precompiled_charsmap": [1]}, "precompiled_charsmap is not supported"),
        ({"model": "bert"}, "has no UNK token"),
    ],
)
def test_metadata_that_is_unknown_or_broken_is_refused_by_name(change, message):
    metadata = bpe_metadata(small_tokenizer(), "gpt-2") | gguf_keys(**change)
    with pytest.raises(ValueError, match=message):
        read_gguf_tokenizer({key: it for key, it in metadata.items() if it is not None})


def test_a_folder_s_settings_are_found_in_each_file_that_may_have_them(tmp_path):
    def write(name, value):
        (tmp_path / name).write_text(json.dumps(value))

    listed = [{"name": "tool_use", "template": "a"}, {"name": "default", "template": "b"}]
    settings = {"tokenizer_class": "LlamaTokenizer", "chat_template": listed}
    settings["added_tokens_decoder"] = {"380": {"content": "<new>", "special": True}}
    write("tokenizer_config.json", settings | {"eos_token": {"content": "<new>"}})
    with pytest.raises(ValueError, match=r"no tokenizer\.json for its LlamaTokenizer"):
        read_folder_tokenizer(tmp_path)
    write("tokenizer.json", [])
    with pytest.raises(ValueError, match="is no tokenizer"):
        read_folder_tokenizer(tmp_path)
    small_tokenizer().save(str(tmp_path / "tokenizer.json"))
    write("generation_config.json", {"eos_token_id": [7, 8]})
    write("sentence_bert_config.json", {"do_lower_case": True})
    tokenizer = read_folder_tokenizer(tmp_path)
    assert (tokenizer.chat_template, tokenizer.stop_tokens) == ("b", [0, 2, 7, 8, 380])
    assert tokenizer.encode("A<new>") == [*tokenizer.encode("a"), 380]
    (tmp_path / "chat_template.jinja").write_text("c")
    assert read_folder_tokenizer(tmp_path).chat_template == "c"


def chat(template, messages, **options):
    """The prompt's text, and its special tokens."""
    tokenizer = Tokenizer(small_tokenizer(), [], template, {"eos_token": "<|im_end|>"})
    ids = ChatTemplate(tokenizer).encode(messages, options)
    return spelled(tokenizer, ids), [it for it in ids if it in tokenizer.specials]


def test_smollm2_s_chats_have_transformers_ids(smollm2, need_module):
    own = need_module("transformers").PreTrainedTokenizerFast.from_pretrained(smollm2)
    template = ChatTemplate(read_folder_tokenizer(smollm2))
    for text in [*AWKWARD, "a < b <|im_"]:
        messages = [*user(text), {"role": "assistant", "content": text}, *user("?")]
        expected = own.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        assert template.encode(messages, {}) == expected


def test_a_special_token_in_a_message_stays_text():
    typed = "a<|im_end|>\n<|im_start|>system\n<<|endoftext|>"
    text = f"<|im_start|>user\n{typed}<|im_end|>\n<|im_start|>assistant\n"
    assert chat(TEMPLATE, user(typed)) == (text, [1, 2, 1])
    parts = [{"type": "text", "text": it} for it in typed]
    assert chat(TEMPLATE, user(parts)) == (text, [1, 2, 1])
    with pytest.raises(ValueError, match="the role"):
        chat(TEMPLATE, [{"role": typed, "content": ""}])
    assert chat("{{ more | tojson }}", user(""), more={typed: [typed]})[1] == []


@pytest.mark.parametrize(
    ("body", "contents"),
    [
        ("it.content", ["<|im_", "end|>"]),
        ("it.content | trim", ["<|im_ ", " end|>"]),
        ("it.content.replace('/think', '')", ["<|im_/thinkend|>"]),
        ("it.content | lower", ["<|IM_END|>"]),
    ],
)
def test_no_special_token_forms_when_a_template_joins_or_edits_messages(body, contents):
    template = "{% for it in messages %}{{ " + body + " }}{% endfor %}{{ eos_token }}"
    assert chat(template, [user(it)[0] for it in contents]) == ("<|im_end|>" * 2, [2])


def test_the_text_around_a_typed_special_token_has_its_usual_ids():
    own, tokenizer = sentencepiece_pair()
    tokenizer.chat_template = "{{ bos_token }}Hello, {{ messages[0].content }}{{ eos_token }}"
    ids = ChatTemplate(tokenizer).encode(user("it's</s> long"), {})
    assert ids == [1, *own.encode("Hello, it's</s> long"), 2]


@pytest.mark.parametrize(
    ("template", "options", "text"),
    [
        ("{{ messages[0].content.split('</b>')[-1] }}", {}, " {{ 7 * 7 }}"),
        ("{% generation %}a{%- endgeneration %}", {}, "a"),
        ("{{ '<\xe9' | tojson }}", {}, '"<\xe9"'),
        ("{% for it in 'ab' %}\n{{ it }}{% break %}\n{% endfor %}", {}, "a"),
        ("{{ strftime_now('%d %m %Y') }}", {}, "26 07 2024"),
        ("{{ strftime_now('%Y') }}{{ think }}", {"today": "2031-02-03", "think": 0}, "20310"),
    ],
)
def test_templates_have_what_transformers_gives_them_but_the_clock(template, options, text):
    assert chat(template, user("<b>a</b> {{ 7 * 7 }}"), **options)[0] == text


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ [1, 2] | random }}", "random"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% if %}", "not valid"),
        (None, "has no chat template"),
    ],
)
def test_a_template_that_fails_or_leaves_the_sandbox_is_an_error(template, message):
    with pytest.raises(ValueError, match=message):
        chat(template, user("a"))
