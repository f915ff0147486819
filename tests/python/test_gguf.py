"""The GGUF reader, and `isobit gguf`."""

import gc
import json
import os
import struct

import gguf
import gguf_writer as w
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same_bits, command

import isobit

VECTOR = ("v", 0, (3,), np.array([1, 2, 3], "f4").tobytes())


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.gguf"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def plain(value):
    return [plain(item) for item in value["items"]] if isinstance(value, dict) else value


@pytest.mark.parametrize("name", ["kinds", "random-codes", "aligned", "nested"])
def test_shared_files_give_ggmls_answers(shared, name):
    folder = shared / "gguf"
    contents = json.loads((folder / "contents.json").read_text())[f"{name}.gguf"]
    file = isobit.gguf.open(folder / f"{name}.gguf")
    assert (file.version, file.alignment) == (contents["version"], contents["alignment"])
    assert file.metadata == {item["key"]: plain(item["value"]) for item in contents["metadata"]}
    assert list(file.tensors) == [item["name"] for item in contents["tensors"]]
    for item, tensor in zip(contents["tensors"], file.tensors.values(), strict=True):
        assert (tensor.kind, tensor.blocks.nbytes) == (item["kind"], item["bytes"])
        answers = folder / "dequantized" / ("" if name == "kinds" else name)
        assert_same_bits(tensor.dequantize(), np.load(answers / f"{item['name']}.npy"))


@pytest.mark.parametrize("part", [1, 2])
def test_the_shared_split_opens_from_either_part(shared, part):
    file = isobit.gguf.open(shared / "gguf" / f"split-0000{part}-of-00002.gguf")
    assert file.parts == 2 and file.metadata["general.name"] == "two parts"
    assert list(file.tensors) == ["vector", "matrix", "experts", "rank4"]
    for name, tensor in file.tensors.items():
        assert_same_bits(
            tensor.dequantize(), np.load(shared / f"gguf/dequantized/aligned/{name}.npy")
        )


def test_a_file_from_the_gguf_package(tmp_path):
    weights = np.random.default_rng(0).standard_normal((2, 5, 64), np.float32)
    quantized = isobit.quant.quantize(weights)
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_token_list(["a", "é", ""])
    writer.add_tensor("w", quantized.blocks, raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    file = isobit.gguf.open(tmp_path / "model.gguf")
    assert file.metadata["tokenizer.ggml.tokens"] == ["a", "é", ""]
    assert_same_bits(file.tensors["w"].dequantize(), quantized.dequantize())


def contents_of(type_id, depth=0):
    if type_id == w.STRING:
        return st.binary(max_size=9).map(lambda raw: raw.decode(errors="surrogateescape"))
    if type_id == w.ARRAY:
        elements = st.sampled_from([*w.FORMATS, w.STRING] + [w.ARRAY] * 4 * (depth < 3))
        return elements.flatmap(
            lambda x: st.tuples(st.just(x), st.lists(contents_of(x, depth + 1), max_size=3))
        )
    code = w.FORMATS[type_id]
    raw = st.binary(min_size=struct.calcsize(code), max_size=struct.calcsize(code))
    return raw.map(lambda bits: struct.unpack(code, bits)[0]).filter(lambda x: x == x)


def without_types(type_id, content):
    return [without_types(content[0], x) for x in content[1]] if type_id == w.ARRAY else content


@settings(max_examples=200)
@given(
    st.lists(
        st.integers(0, 12).flatmap(lambda x: st.tuples(st.just(x), contents_of(x))), max_size=6
    ),
    st.sampled_from([1, 8, 24, 32, 4096]),
    st.sampled_from([2, 3]),
)
def test_any_metadata_at_any_alignment(tmp_path_factory, values, alignment, version):
    path = tmp_path_factory.mktemp("gguf") / "model.gguf"
    entries = [w.entry(f"key{i}", *value) for i, value in enumerate(values)]
    path.write_bytes(w.build(entries, [("byte", 24, (), b"\xfe"), VECTOR], alignment, version))
    file = isobit.gguf.open(path)
    for i, value in enumerate(values):
        assert repr(file.metadata[f"key{i}"]) == repr(without_types(*value))
    assert file.tensors["byte"].dequantize().tolist() == -2
    assert file.tensors["v"].dequantize().tolist() == [1, 2, 3]


def test_a_tensor_keeps_the_file_mapped_and_read_only(saved):
    blocks = isobit.gguf.open(saved(w.build([], [VECTOR]))).tensors["v"].blocks
    gc.collect()
    assert blocks.tobytes() == VECTOR[3] and not blocks.flags.writeable


def test_an_unknown_kind_is_listed_and_refused_when_used(saved):
    path = saved(w.build([], [("new", 200, (2, 7), bytes(9)), VECTOR]))
    tensors = isobit.gguf.open(path).tensors
    assert (tensors["new"].kind, tensors["new"].shape) == ("unknown", (2, 7))
    assert tensors["v"].dequantize().tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="type id 200"):
        tensors["new"].dequantize()
    for use in (isobit.quant.Tensor.pack, lambda w: isobit.quant.linear(np.ones(w.shape[1]), w)):
        with pytest.raises(ValueError, match="type id"):
            use(tensors["new"])
    assert "type id 200" in command("gguf", path).stdout


def keyed(raw):
    return w.header(0, 1) + w.string("key") + raw


def with_tensor(type_id, shape, offset=0):
    return w.padded(w.header(1, 0) + w.descriptor("t", type_id, shape, offset)) + bytes(64)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a GGUF file"),
        (b"version https://git-lfs.github.com/spec/v1", "not a GGUF file"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
        (w.header(0, 0, version=1), "version 1 is not supported"),
        (w.header(2**64 - 1, 0), "18446744073709551615 tensors is past the limit"),
        (w.header(0, 2**40), "keys is past the limit"),
        (w.header(1000, 0), "1000 tensors cannot fit"),
        (keyed(struct.pack("<IQ", w.STRING, 2**62)), "key 'key': a length of"),
        (keyed(struct.pack("<IIQ", w.ARRAY, 12, 2**61)), "runs past the end"),
        (keyed(struct.pack("<IQ", 13, 0)), "value type 13 is unknown"),
        (keyed(struct.pack("<I", w.ARRAY) + struct.pack("<IQ", w.ARRAY, 1) * 10**5), "nested"),
        (w.build([w.entry("a", 0, 1)] * 2), "the key 'a' appears twice"),
        (w.build([w.entry("\x1b[2J", 0, 1)]), "control character"),
        (w.build([w.entry("general.alignment", w.U32, 0)]), "general.alignment is 0"),
        (w.build([w.entry("general.alignment", w.STRING, "32")]), "must be an integer"),
        (w.build([], [VECTOR, VECTOR]), "the tensor 'v' appears twice"),
        (with_tensor(0, (17,)), "tensor 't': its data runs past the end"),
        (with_tensor(0, (1,), 2**64 - 32), "past the end"),
        (with_tensor(0, (1,), 4), "not a multiple of the alignment"),
        (with_tensor(0, (2**32, 2**32)), "past the limit"),
        (with_tensor(0, (1,) * 9), "rank of 9"),
        (with_tensor(2, (33,)), "not a whole number of Q4_0 blocks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(saved, content, message):
    path = saved(content)
    with pytest.raises(ValueError, match=f"cannot read .*model.gguf: .*{message}"):
        isobit.gguf.open(path)
    assert message in command("gguf", path, status=1).stderr


def test_every_truncation_is_refused(saved):
    whole = w.build([w.entry("list", w.ARRAY, (w.STRING, ["ab", "c"]))], [VECTOR])
    for length in range(4, len(whole)):
        with pytest.raises(ValueError, match="truncated"):
            isobit.gguf.open(saved(whole[:length], f"{length}.gguf"))


def test_what_is_not_a_file_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("pipe", "regular"), ("", "regular"), ("absent", "No such file")]:
        with pytest.raises(OSError, match=message):
            isobit.gguf.open(tmp_path / name)


def part(number, count=2, total=2):
    entries = [
        w.entry("split.no", w.U16, number),
        w.entry("split.count", w.U16, count),
        w.entry("split.tensors.count", w.I32, total),
    ]
    return w.build(entries, [(f"t{number}", *VECTOR[1:])])


def test_split_files(saved):
    first, second = saved(part(0), "m-00001-of-00002.gguf"), "m-00002-of-00002.gguf"
    with pytest.raises(OSError, match=f"part 2 of 2: cannot read .*{second}: No such file"):
        isobit.gguf.open(first)
    saved(part(0), second)
    with pytest.raises(ValueError, match="not part 2 of the same split"):
        isobit.gguf.open(first)
    assert list(isobit.gguf.open(saved(part(1), second)).tensors) == ["t0", "t1"]
    with pytest.raises(ValueError, match="must end in -00001-of-00002"):
        isobit.gguf.open(saved(part(0), "renamed.gguf"))
    saved(part(0, total=3), "n-00001-of-00002.gguf")
    with pytest.raises(ValueError, match="the parts hold 2 tensors"):
        isobit.gguf.open(saved(part(1, total=3), "n-00002-of-00002.gguf"))
    assert isobit.gguf.open(saved(part(0, count=0), "merged.gguf")).parts == 1


def test_the_listing_is_short_and_text_stays_text(saved):
    entries = [
        w.entry("template", w.STRING, '%s "é"\n\x1b[2J\x9b' + "x" * 500),
        w.entry("ids", w.ARRAY, (w.I32, list(range(-1, 99)))),
    ]
    lines = command("gguf", saved(w.build(entries, [("w", 8, (2, 32), bytes(68))]))).stdout
    rows = [" ".join(line.split()) for line in lines.splitlines()]
    assert rows[3].startswith(r'template string "%s \"é\"\n\x1b[2J\u009bxxx') and len(rows[3]) < 140
    assert rows[4] == "ids i32[100] [-1, 0, 1, 2, 3, 4, ...]"
    assert rows[-1].startswith("w Q8_0 2 x 32 68 bytes ")
