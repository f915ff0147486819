"""Quantized layers and activation capture in PyTorch models."""

import copy
import pickle
import signal

import gguf_writer
import numpy as np
import pytest
from support import assert_same_bits, uniform

import isobit
from isobit import quant, topology

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch", "ignore::FutureWarning:torch"
)


@pytest.fixture(autouse=True)
def _framework(need_module):
    global torch, nn, it
    torch, it = need_module("torch"), isobit.torch
    nn = torch.nn
    torch.manual_seed(0)


def same(got, expected):
    assert_same_bits(
        it.to_numpy(got), it.to_numpy(expected) if torch.is_tensor(expected) else expected
    )


def network():
    return nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(inplace=True), nn.Linear(64, 8), nn.Linear(8, 3)
    )


def random_tensor(kind, row_bytes):
    """Small bytes, so that every scale is finite."""
    return quant.Tensor(kind, np.random.default_rng(0).integers(0, 50, (6, row_bytes), np.uint8))


@pytest.fixture
def model_file(tmp_path):
    tensors = [
        ("up.weight", 12, (6, 256), random_tensor("Q4_K", 144).blocks.tobytes()),
        ("up.bias", 0, (6,), uniform(6, np.float32).tobytes()),
        ("plain", 1, (6, 256), uniform((6, 256), np.float16).tobytes()),
    ]
    (tmp_path / "model.gguf").write_bytes(gguf_writer.build(tensors=tensors))
    return tmp_path / "model.gguf"


def test_a_layer_from_gguf_has_the_librarys_bits(model_file):
    file, x = isobit.gguf.open(model_file), torch.randn(2, 3, 256)
    expected = quant.linear(x.numpy(), file.tensors["up.weight"]) + uniform(6, np.float32)
    for source, name in [(model_file, "up"), (file, "up.weight")]:
        layer = it.QuantizedLinear.from_gguf(source, name, pack=True)
        same(layer(x), expected)
    assert "in_features=256, out_features=6, bias=True, Q4_K" in repr(layer)
    same(layer(x.bfloat16()), layer(x.bfloat16().float()).bfloat16())
    with torch.inference_mode():
        layer = it.QuantizedLinear.from_gguf(file, "plain", pack=True)
        same(layer(x), quant.linear(x.numpy(), file.tensors["plain"]))
    with pytest.raises(ValueError, match=r"no tensor called 'down\.weight'"):
        it.QuantizedLinear.from_gguf(file, "down")
    with pytest.raises(ValueError, match="must be a matrix"):
        it.QuantizedLinear.from_gguf(file, "up.bias")


def test_a_mapped_tensor_serves_in_place_and_compiled(model_file):
    w, x = isobit.gguf.open(model_file).tensors["up.weight"], torch.randn(256)

    def both(x, other):
        return torch.cat([it.linear(x, w), it.linear(x, other)])

    compiled = torch.compile(both, fullgraph=True, backend="aot_eager")
    for other in (w[:2], w[2:4], random_tensor("Q4_0", 144)):
        expected = np.concatenate([quant.linear(x.numpy(), each) for each in (w, other)])
        same(both(x, other), expected)
        if torch.__version__ >= (2, 11):  # 2.10 compiles `linear` only with `Weights`
            same(compiled(x, other), expected)


def test_a_layer_is_saved_loaded_and_copied(model_file):
    layer, x = it.QuantizedLinear.from_gguf(model_file, "up", pack=True), torch.randn(256)
    expected = layer(x)
    for other in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        same(other(x), expected)
    blank = it.QuantizedLinear(quant.Tensor("Q4_K", np.zeros((6, 144), np.uint8)), torch.zeros(6))
    layer.load_state_dict(blank.state_dict())
    assert not layer(x).any()
    with pytest.raises(RuntimeError, match="q4_0"):
        layer.load_state_dict(it.QuantizedLinear(random_tensor("Q4_0", 144)).state_dict())


def test_a_swapped_model_is_close_trains_and_compiles():
    model, x = network(), torch.randn(5, 32, requires_grad=True)
    expected, first = model(x), model[0]
    assert it.swap_linears(model) == ["0", "2"]
    assert model[0].bias is first.bias and type(model[3]) is nn.Linear
    assert_same_bits(model[0].q8_0.numpy(), quant.quantize(it.to_numpy(first.weight)).blocks)
    assert 0 < (model(x) - expected).abs().max() < 5e-3
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    same(compiled(x), model(x))
    got, wanted = (torch.autograd.grad(y.sum(), (x, first.bias)) for y in (compiled(x), expected))
    torch.testing.assert_close(got, wanted, atol=0.05, rtol=0)


def test_swapping_keeps_sharing_and_skips_what_it_is_told_to():
    twice = nn.Linear(32, 32)
    model = nn.ModuleDict({"a": twice, "b": nn.Sequential(twice), "c": network()}).eval()
    assert it.swap_linears(model, skip=["c"], activations="f32") == ["a", "b.0"]
    assert model.a is model.b[0] and model.a.activations == "f32" and not model.a.training


def test_given_weights_replace_the_named_layers_or_nothing_does():
    model, w = network(), quant.quantize(uniform((8, 64)))
    for wrong, message in [("0", "shape"), ("1", "no nn.Linear"), ("9", "no nn.Linear")]:
        with pytest.raises(ValueError, match=message):
            it.swap_linears(model, {"2": w, wrong: w})
    with pytest.raises(ValueError, match="no module called 'head'"):
        it.swap_linears(model, skip="head")
    assert type(model[2]) is nn.Linear
    assert it.swap_linears(model, {"2": w}) == ["2"]
    assert_same_bits(model[2].weight.blocks.numpy(), w.blocks)


def test_given_weights_fill_a_model_that_has_none():
    w, x = quant.quantize(uniform((8, 64))), torch.randn(64)
    model = nn.Sequential(nn.Linear(64, 8, bias=False, device="meta"))
    it.swap_linears(model, {"0": w})
    same(model(x), quant.linear(x.numpy(), w))
    with pytest.raises(ValueError, match="bias of 0 is on the meta device"):
        it.swap_linears(nn.Sequential(nn.Linear(64, 8, device="meta")), {"0": w})


def pruned(layer, name="weight"):
    from torch.nn.utils import prune

    return prune.l1_unstructured(layer, name, 0.5)


def hooked(layer):
    layer.register_buffer("gain", torch.rand(16) + 2)
    layer.shift = 0.5
    layer.register_forward_hook(lambda module, _, y: y * module.gain + module.shift)
    return layer


def prehooked(layer):
    layer.register_forward_pre_hook(lambda _, x, named: ((-x[0],), named), with_kwargs=True)
    return layer


ALTERATIONS = {
    "weight_norm": lambda layer: nn.utils.weight_norm(layer),
    "spectral_norm": lambda layer: nn.utils.spectral_norm(layer),
    "pruning": pruned,
    "pruned bias": lambda layer: pruned(layer, "bias"),
    "hook": hooked,
    "pre-hook": prehooked,
    "weight_norm and hook": lambda layer: hooked(nn.utils.weight_norm(layer)),
    "pruned weight_norm": lambda layer: pruned(nn.utils.weight_norm(layer), "weight_v"),
}


def relative_error(got, expected):
    return float((got - expected).detach().norm() / expected.detach().norm())


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("alter", ALTERATIONS.values(), ids=ALTERATIONS)
def test_a_loaded_layer_with_hooks_is_swapped_for_what_it_computes(alter, training):
    trained, model = (nn.Sequential(alter(nn.Linear(64, 16))).train(training) for _ in range(2))
    x, old = torch.randn(32, 64), model[0]
    model.load_state_dict(trained.state_dict())
    before = copy.deepcopy(old.state_dict())
    assert it.swap_linears(model) == ["0"]
    if hasattr(old, "weight_v_mask"):  # PyTorch's first call reads a stale weight_v
        trained(x)
    assert 0 < relative_error(model(x), trained(x)) < 0.01
    torch.testing.assert_close(old.state_dict(), before, atol=0, rtol=0)
    assert set(model[0].state_dict()) <= {"q8_0", "bias", "gain"}


def test_spectral_norm_in_training_keeps_the_weight_of_its_latest_call():
    model = nn.Sequential(nn.utils.spectral_norm(nn.Linear(64, 16)))
    model(torch.randn(64))
    expected = quant.quantize(it.to_numpy(model[0].weight)).blocks
    it.swap_linears(model)
    assert_same_bits(model[0].q8_0.numpy(), expected)


def test_hooks_stay_removable_and_reach_gradients_and_given_weights():
    model, x = nn.Sequential(nn.Linear(64, 8, bias=False)), torch.randn(64, requires_grad=True)
    w = quant.quantize(uniform((8, 64)))
    handle = model[0].register_forward_hook(lambda _module, _x, y: -y)
    model[0].register_full_backward_hook(lambda _module, to_x, _to_y: (to_x[0] * 0 + 3,))
    it.swap_linears(model, {"0": w})
    same(model(x), -it.linear(x, w))
    assert (torch.autograd.grad(model(x).sum(), x)[0] == 3).all()
    handle.remove()
    same(model(x), it.linear(x, w))


def test_a_layer_that_may_compute_anything_is_left_or_refused():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    w, wrapping = quant.quantize(uniform((8, 64))), nn.utils.parametrizations
    subclasses = [Doubled(64, 8), wrapping.weight_norm(nn.Linear(64, 8))]
    for layer in [*subclasses, wrapping.spectral_norm(nn.Linear(64, 8))]:
        model = nn.Sequential(layer)
        assert it.swap_linears(model) == [] and model[0] is layer
        with pytest.raises(ValueError, match=f"0 is a {type(layer).__name__}"):
            it.swap_linears(model, {"0": w})
    patched = nn.Linear(64, 8)
    patched.forward = lambda x: x[..., :8]
    for layer, words in [
        (patched, "forward method"),
        (prehooked(pruned(nn.Linear(64, 8))), "hook"),
    ]:
        model = nn.Sequential(nn.Linear(32, 64), layer)
        with pytest.raises(ValueError, match=f"1 has .*{words}.*skip"):
            it.swap_linears(model)
        assert it.swap_linears(model, skip="1") == ["0"]


def test_pytorchs_encoder_calls_the_swapped_layers_in_inference():
    layer = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 1).eval(), torch.randn(1, 4, 32)
    padding = torch.tensor([[False, False, False, True]])
    expected = model(x, src_key_padding_mask=padding)
    assert it.swap_linears(model) == ["layers.0.linear1", "layers.0.linear2"]
    with torch.no_grad():
        assert 1e-5 < (model(x, src_key_padding_mask=padding) - expected).abs().max() < 0.05


def test_every_bfloat16_converts_exactly_from_any_layout():
    bits = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    values = torch.from_numpy(bits.view(np.int16)).view(torch.bfloat16).requires_grad_()
    expected = (bits.astype(np.uint32) << 16).view(np.float32)
    assert_same_bits(it.to_numpy(values.T[::3]), expected.T[::3])


def hooks_of(model):
    return [hook for module in model.modules() for hook in module._forward_hooks]


def test_capture_records_copies_and_feeds_topology():
    model, x = network(), torch.randn(2, 10, 32)
    with it.capture(model, ["0", "2"], axis=-1, limit=30) as activations:
        assert activations["0"].shape == (0, 0)
        model(x), model(-x), model(x)
    model(x)
    expected = it.to_numpy(torch.cat([model[0](x), model[0](-x)]).reshape(40, 64))[:30]
    assert_same_bits(activations["0"], expected)
    assert expected.min() < 0 and not hooks_of(model)
    assert activations.diagnose(max_dim=0)["0"] == topology.diagnose(expected, max_dim=0)
    assert_same_bits(activations.rips()["0"].diagrams[1], topology.rips(expected).diagrams[1])


def test_capture_takes_bfloat16_strides_and_the_first_of_several_outputs():
    class Turn(nn.Module):
        def forward(self, x):
            return {"nothing": None, "both": (x.permute(0, 3, 2, 1), x)}

    model, x = nn.Sequential(Turn()), torch.randn(2, 3, 4, 5).bfloat16()
    with it.capture(model, "0") as samples, it.capture(model, "0", axis=1) as pixels:
        model(x)
    same(x.permute(0, 3, 2, 1).reshape(2, 60), samples["0"])
    same(x.permute(0, 2, 1, 3).reshape(24, 5), pixels["0"])


def test_hooks_are_removed_after_any_failure():
    model = nn.Sequential(nn.Identity())
    failures = [
        (["0", "1"], lambda: None, ValueError, "no module called '1'"),
        ([model[0]], lambda: None, TypeError, "names"),
        (["0"], lambda: model("text"), TypeError, "holds no tensor"),
        (["0"], lambda: [model(torch.ones(1, n)) for n in (2, 3)], ValueError, "2 coordinates"),
        (["0"], lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt, None),
    ]
    for layers, body, error, message in failures:
        with pytest.raises(error, match=message), it.capture(model, layers):
            body()
        assert not hooks_of(model)


@pytest.mark.parametrize("warm", [False, True])
def test_capture_neither_misses_a_compiled_model_nor_stays_in_it(warm):
    model, x, runs = network(), torch.randn(4, 32), []

    def backend(graph, _inputs):
        return lambda *inputs: runs.append(1) or graph(*inputs)

    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend=backend)
    if warm:
        compiled(x)
    with it.capture(compiled, "2") as activations:
        compiled(x)
    runs.clear()
    compiled(x)
    assert runs == [1] and not hooks_of(model)
    same(model[:3](x), activations["2"])


@pytest.mark.long
def test_a_language_model_keeps_its_perplexity_with_q8_0_layers(need_module):
    need_module("transformers")
    import language_model

    model, tokens = language_model.load()
    before = language_model.perplexity(model, tokens)
    assert len(it.swap_linears(model)) == 211
    after = language_model.perplexity(model, tokens)
    print(f"{tokens.numel()} tokens: {before:.3f} in f32, {after:.3f} with Q8_0")
    assert before < 60 and 0 < abs(after / before - 1) < 0.02
