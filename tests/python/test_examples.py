"""The two networks in examples/."""

import digits
import numpy as np
import pytest
from resnet18 import compile_resnet, load_weights
from support import assert_same_bits

import isobit

DIGEST = "5ab12ea4ccf1125c"


def test_the_cnn_learns_the_same_weights_on_each_vector_set_and_thread_count():
    for isa in set(isobit.hardware().isas) - {"scalar", "avx"} or {"scalar"}:
        for threads in (1, 3):
            with isobit.using(isa=isa, threads=threads):
                accuracy, digest = digits.train()
            assert accuracy >= 0.97 and digest == DIGEST


@pytest.mark.long
def test_the_cnns_digest_is_the_references():
    with isobit.using(isa="scalar", backend="reference"):
        assert digits.train()[1] == DIGEST


def made_up_resnet_weights():
    rng, weights = np.random.default_rng(0), {}

    def add(conv, norm, *shape):
        weights[f"{conv}.weight"] = rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        for name in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{name}"] = rng.uniform(0.5, 1, shape[0])

    add("conv1", "bn1", 4, 3, 7, 7)
    for block in (f"layer{layer}.{i}" for layer in (1, 2, 3, 4) for i in (0, 1)):
        add(f"{block}.conv1", f"{block}.bn1", 4, 4, 3, 3)
        add(f"{block}.conv2", f"{block}.bn2", 4, 4, 3, 3)
        if block.endswith(".0") and block != "layer1.0":
            add(f"{block}.downsample.0", f"{block}.downsample.1", 4, 4, 1, 1)
    return weights | {"fc.weight": rng.standard_normal((9, 4)), "fc.bias": np.zeros(9)}


def logits_alone_and_together(weights):
    images = np.random.default_rng(1).standard_normal((8, 3, 224, 224), np.float32)
    alone, together = compile_resnet(weights, 1), compile_resnet(weights, 8)(images=images)
    assert str(alone).count("fused window_product") == 20 and alone.step_count == 24
    assert_same_bits(np.concatenate([alone(images=image[None]) for image in images]), together)
    return images, together


def test_a_narrow_resnet_has_the_same_bits_at_batch_1_and_8():
    assert np.unique(logits_alone_and_together(made_up_resnet_weights())[1]).size == 8 * 9


@pytest.mark.long
def test_resnet_18_agrees_with_pytorch():
    torch = pytest.importorskip("torch")
    import torch_models

    weights = load_weights()
    images, logits = logits_alone_and_together(weights)
    with torch.inference_mode():
        expected = torch_models.resnet18(weights)(torch.from_numpy(images)).numpy()
    print(f"largest difference {np.abs(logits - expected).max():.1e}")
    np.testing.assert_allclose(logits, expected, 0, 1e-3)
