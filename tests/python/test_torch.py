"""The operators of isobit.torch: their values, gradients and arguments."""

import numpy as np
import pytest
from torch_support import METRICS, PYTORCHS_WARNINGS, gradients, like, same, tensor, weights
from wave_support import rich

import isobit
from isobit import quant, topology

pytestmark = PYTORCHS_WARNINGS


@pytest.fixture(scope="module", autouse=True)
def _framework(need_module):
    global torch, it
    torch, it = need_module("torch"), isobit.torch


SHAPES = [
    ((4,), (4,)),
    ((4,), (2, 4, 3)),
    ((2, 3, 4), (4,)),
    ((3, 4), (4, 2)),
    ((2, 1, 3, 4), (3, 4, 2)),
    ((1, 3, 4), (2, 2, 4, 1)),
    ((0, 3, 4), (4, 2)),
    ((3, 0), (0, 2)),
]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_matmul_has_the_librarys_bits_and_pytorchs_derivatives(shapes):
    a, b = inputs = tensor(*shapes[0]), tensor(*shapes[1], seed=1)
    same(it.matmul(a, b), np.asarray(isobit.matmul(a.numpy(), b.numpy())))
    torch.testing.assert_close(gradients(it.matmul, inputs), gradients(torch.matmul, inputs))
    stacks = torch.stack([a, 2 * a, -a], -1), torch.stack([b, b + 1, b / 3])
    for axes in [(-1, 0), (None, 0), (-1, None)]:
        given = [
            x if axis is None else xs for x, xs, axis in zip(inputs, stacks, axes, strict=True)
        ]
        got, expected = (torch.vmap(f, axes)(*given) for f in (it.matmul, torch.matmul))
        torch.testing.assert_close(got, expected)


def test_the_gradient_of_a_shared_matrix_is_one_product_of_the_library():
    a, b = tensor(7, 60, 5, dtype=np.float32), tensor(5, 3, dtype=np.float32)
    output, to_a, to_b = gradients(it.matmul, (a, b))
    gradient = like(output).numpy()
    same(to_a, isobit.matmul(gradient, b.numpy().T))
    same(to_b, isobit.matmul(a.numpy().reshape(-1, 5).T, gradient.reshape(-1, 3)))


@pytest.mark.parametrize("activations", ["int8", "f32"])
def test_linear_has_the_librarys_bits(activations, monkeypatch):
    monkeypatch.setattr(it._linear, "_DECODED_VALUES", 300 * 64)
    (w, held), x = weights(300, 160), tensor(2, 160, 3, dtype=np.float32).mT
    w.blocks.base.flags.writeable = False
    expected = quant.linear(x.numpy(), w, activations)
    same([it.linear(x, given, activations) for given in (w, held)], [expected] * 2)
    output, gradient = gradients(lambda x: it.linear(x, w, activations), [x])
    same(gradient, isobit.matmul(like(output).numpy(), w.dequantize()))
    narrow = it.linear(x.bfloat16(), w, activations)
    assert narrow.dtype == torch.bfloat16
    same(narrow, it.linear(x.bfloat16().float(), w, activations).bfloat16())


def test_packed_weights_are_made_once_follow_changes_and_go_with_their_tensor(monkeypatch):
    (_, held), (other, _), x = weights(), weights(seed=1), tensor(64, dtype=np.float32)
    packs, pack = [], quant.Tensor.pack
    monkeypatch.setattr(quant.Tensor, "pack", lambda w: packs.append(1) or pack(w))
    same([it.linear(x, held, pack=True) for _ in "ab"], [it.linear(x, held)] * 2)
    assert len(packs) == 1
    held.blocks.copy_(torch.from_numpy(other.blocks))
    same(it.linear(x, held, pack=True), quant.linear(x.numpy(), other))
    del held
    assert not it._linear._packed


@pytest.mark.parametrize("metric", METRICS)
def test_distances_have_the_librarys_bits_in_batches_and_tiles(metric, monkeypatch):
    x, y = tensor(2, 5, 9, dtype=np.float32).mT, tensor(6, 5, dtype=np.float32, seed=1)
    expected = np.array([topology.distances(cloud, y.numpy(), metric) for cloud in x.numpy()])
    same(it.distances(x, y, metric), expected)
    same(it.distances(y[:, 0], metric=metric), topology.distances(y[:, 0].numpy(), metric=metric))

    def derivatives():
        function = lambda x, y: it.distances(x, y, metric)  # noqa: E731
        return gradients(function, (x, y)), torch.func.jvp(function, (x, y), (like(x), like(y)))

    whole = derivatives()
    monkeypatch.setattr(it._distances, "_TILE_VALUES", 60)
    same(derivatives(), whole)


@pytest.mark.parametrize(("unit", "slope"), [(2.0**70, 1), (2.0**-80, 1), (2.0**-140, 0)])
def test_distances_whose_squares_leave_the_range_have_finite_gradients(unit, slope):
    x = torch.tensor([[unit, 0.0]], requires_grad=True)
    found = it.distances(x, torch.zeros(1, 2))
    found.backward()
    assert (found.item(), x.grad.tolist()) == (unit, [[slope, 0]])


@pytest.mark.parametrize("metric", METRICS)
def test_equal_points_and_empty_clouds_have_zero_gradients(metric):
    for x in (torch.tensor([[0.0, 1]] * 3), torch.ones(0, 2)):
        assert not gradients(lambda x: it.distances(x, metric=metric), [x])[1].any()


def test_the_gradient_is_right_for_near_points_far_from_the_origin():
    x = 1e5 + tensor(20, 3, dtype=np.float32)
    direct = "donot_use_mm_for_euclid_dist"
    expected = gradients(lambda x: torch.cdist(x, x, compute_mode=direct), [x.double()])[1]
    assert (gradients(it.distances, [x])[1] - expected).abs().max() < 1e-5


def test_narrow_and_mixed_types_are_widened():
    a, b = tensor(3, 3, dtype=np.float32), tensor(3, 3)
    for function in (it.matmul, it.distances):
        same(function(a.bfloat16(), a.half()), function(a.bfloat16().float(), a.half().float()))
        same(function(a, b), function(a.double(), b))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: it.matmul(x.numpy(), x), TypeError, "a must be a Tensor"),
        (lambda x: it.matmul(x.int(), x.int()), TypeError, "float32 or float64"),
        (lambda x: it.matmul(x, x[0, 0]), ValueError, "at least one dimension"),
        (lambda x: torch.vmap(it.matmul)(x[0], x[0]), ValueError, "at least one dimension"),
        (lambda x: it.matmul(x, x[:2]), ValueError, "inner size"),
        (lambda x: it.matmul(x.expand(2, 3, 3), x.expand(3, 3, 3)), ValueError, "broadcast"),
        (lambda x: it.matmul(x, x.to("meta")), ValueError, "one device"),
        (lambda x: it.distances(x, x[:, :2]), ValueError, "differ in their points alone"),
        (lambda x: it.distances(x, metric="taxi"), ValueError, "taxi"),
        (lambda x: it.distances(x, metric=2), TypeError, "metric must be"),
        (lambda x: it.simulate(**rich(2, eps_r=x, debye=(), order=2.5)), TypeError, "order"),
        (lambda x: it.simulate(**rich(2, eps_r=x, debye=(), spacing=[1])), ValueError, "spacing"),
        (lambda x: it.simulate(**rich(2, eps_r=x, sources=None)), TypeError, "not None"),
        (lambda x: it.simulate(**rich(2, eps_r=x, folder=3)), TypeError, "folder must be"),
        (lambda x: it.linear(x, x), TypeError, "w must be"),
        (lambda x: it.linear(x, it.Weights("Q8_0", x.numpy())), TypeError, "blocks must be"),
        (lambda x: it.QuantizedLinear(weights()[0], [0] * 5), TypeError, "bias must be"),
        (lambda x: it.QuantizedLinear(weights()[0], activations="f16"), ValueError, "f16"),
        (lambda x: it.QuantizedLinear(weights()[0], tensor(5))([1]), TypeError, "x must be"),
        (lambda x: it.swap_linears(x), TypeError, "model must be"),
        (lambda x: it.swap_linears(torch.nn.ReLU(), ["0"]), TypeError, "weights must be"),
        (lambda x: it.capture(x, "0").__enter__(), TypeError, "model must be"),
        (lambda x: it.linear(x, weights()[0]), ValueError, "rows of 64"),
        (lambda x: it.linear(x.int(), weights()[0]), TypeError, "floating-point"),
        (lambda x: it.linear(x, it.Weights("Q8_0", x)), TypeError, "uint8"),
        (lambda x: it.linear(x, it.Weights("Q8_0", x.byte())), ValueError, "whole Q8_0 blocks"),
        (lambda x: it.linear(tensor(64), weights()[0], "f16"), ValueError, "f16"),
        (lambda x: it.simulate(**rich(2, eps_r=x)), ValueError, "shape"),
        (lambda x: it.simulate(**rich(2, eps_r=tensor(9, 12))), ValueError, r"eps_r\[0, "),
        (lambda x: it.simulate(**rich(2, eps_r=x, substeps="few")), ValueError, "substeps"),
        (lambda x: it.simulate(**rich(2, eps_r=x, debye=(), currents=[1])), ValueError, "currents"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(tensor(3, 3))


def test_settings_reach_the_forward_and_backward_passes():
    x = tensor(40, 40).requires_grad_()
    y = it.matmul(x, x)
    with isobit.using(backend="reference"):
        y.sum().backward()
    assert (isobit.last_run().formula, isobit.last_run().backend) == ("gemm", "reference")


@pytest.mark.filterwarnings("ignore:.*Profiler clears events")
def test_a_small_product_passes_the_operator_by_only_where_nothing_watches():
    a, b = torch.rand(5, 7)[1:, ::2], torch.rand(3, 4).T
    expected = torch.ops.isobit.matmul(a, b)
    assert torch.equal(isobit.torch.matmul(a, b), expected)
    assert isobit.torch.matmul(a[0], b[:, 0]) == expected[0, 0]
    assert torch.equal(isobit.torch.matmul(torch._neg_view(a), b), -expected)
    assert isobit.torch.matmul(a.clone().requires_grad_(), b).requires_grad
    with torch.profiler.profile() as profile:
        isobit.torch.matmul(a, b)
    assert "isobit::matmul" in {event.name for event in profile.events()}
    resizable = torch.ones(2, 2)
    isobit.torch.matmul(resizable, resizable)
    assert resizable.resize_(100).shape == (100,)
