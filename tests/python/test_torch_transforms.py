"""The operators under PyTorch's checkers, transforms and compiler."""

import numpy as np
import pytest
from torch_support import (
    METRICS,
    PYTORCHS_WARNINGS,
    case,
    gradients,
    like,
    same,
    tensor,
    tracked,
    weighted,
    weights,
)
from wave_support import rich

import isobit
from isobit import quant

OPERATIONS = ["matmul", "linear", *METRICS, "simulate"]
FAMILIES = ["matmul", "linear", "euclidean", "simulate"]
QUICK_AND_LONG = [
    it if it in FAMILIES else pytest.param(it, marks=pytest.mark.long) for it in OPERATIONS
]

pytestmark = PYTORCHS_WARNINGS


@pytest.fixture(scope="module", autouse=True)
def _framework(need_module):
    global torch, it
    torch, it = need_module("torch"), isobit.torch


def operator_calls(function, inputs):
    """The first call of each of our operators in a run, a backward pass and a forward one."""
    calls = {}

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, _types, arguments, options=None):
            if operator.namespace == "isobit":
                calls.setdefault(operator, arguments)
            return operator(*arguments, **(options or {}))

    with Recorder():
        gradients(function, inputs)
        with torch.autograd.forward_ad.dual_level():
            function(*(torch.autograd.forward_ad.make_dual(x, like(x)) for x in inputs))
    return calls


@pytest.mark.parametrize("name", QUICK_AND_LONG)
def test_opcheck(name):
    calls = operator_calls(*case(name))
    assert len(calls) == {"matmul": 1, "linear": 2, "cosine": 4, "correlation": 4}.get(name, 3)
    for operator, arguments in calls.items():
        differentiable = {"simulate": 3, "simulate_backward": 0, "simulate_born": 0}
        count = differentiable.get(operator._opname, len(arguments))
        arguments = [
            x.detach().requires_grad_(place < count and x.is_floating_point())
            if torch.is_tensor(x)
            else x
            for place, x in enumerate(arguments)
        ]
        assert set(torch.library.opcheck(operator, tuple(arguments)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", OPERATIONS)
def test_gradcheck(name):
    function, inputs = case(name)
    inputs = tracked(x.double() for x in inputs)
    # `linear` rounds to float32, so it needs a long step; being linear, it allows one.
    options = {"eps": 0.5} if name == "linear" else {}
    checks = {"check_forward_ad": True, "check_batched_grad": True, "fast_mode": name == "simulate"}
    assert torch.autograd.gradcheck(function, inputs, **checks, **options)
    if name != "simulate":  # test_torch_wave.py has its second derivatives
        assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_transforms_give_the_bits_of_autograd_and_of_a_loop(name):
    function, inputs = case(name)
    func, every = torch.func, tuple(range(len(inputs)))
    grad = func.grad(weighted(function), every)
    leaves = tracked(inputs)
    same(grad(*inputs), torch.autograd.grad(weighted(function)(*leaves), leaves))

    def jvp(*inputs):
        return func.jvp(function, inputs, tuple(x * x for x in inputs))

    with torch.autograd.forward_ad.dual_level():
        duals = (torch.autograd.forward_ad.make_dual(x, x * x) for x in inputs)
        expected = torch.autograd.forward_ad.unpack_dual(function(*duals))
    same(jvp(*inputs), expected)

    first, *others = inputs
    samples, axes = [first, first * 1.25, first + 0.5], (1, *[None] * len(others))
    stack = torch.stack(samples, 1)
    for transformed in (lambda *inputs: (function(*inputs),), grad, jvp):
        looped = zip(*(transformed(x, *others) for x in samples), strict=True)
        same(func.vmap(transformed, axes)(stack, *others), [torch.stack(x) for x in looped])
    expected = torch.stack([grad(x, *others)[0] for x in samples], 1)
    same(func.grad(weighted(func.vmap(function, axes)))(stack, *others), expected)


def plain(name):
    """The same function from PyTorch's own operators."""
    if name == "linear":
        return lambda x: x @ torch.from_numpy(weights()[0].dequantize()).T
    return {
        "matmul": torch.matmul,
        "euclidean": lambda x, y: (x[:, None] - y).square().sum(-1).sqrt(),
        "sqeuclidean": lambda x, y: (x[:, None] - y).square().sum(-1),
        "manhattan": lambda x, y: (x[:, None] - y).abs().sum(-1),
        "cosine": lambda x, y: 1 - x @ y.T / x.norm(dim=1)[:, None] / y.norm(dim=1),
        "chebyshev": lambda x, y: (x[:, None] - y).abs().amax(-1),
        "correlation": lambda x, y: plain("cosine")(x - x.mean(1, True), y - y.mean(1, True)),
    }[name]


@pytest.mark.parametrize("name", OPERATIONS[:-1])
def test_hessians_in_each_order_of_the_modes(name):
    function, inputs = case(name)
    every = tuple(range(len(inputs)))

    def hessian(function, outer, inner):
        return outer(inner(lambda *x: function(*x).sin().sum(), every), every)(*inputs)

    modes = torch.func.jacfwd, torch.func.jacrev
    expected = hessian(plain(name), *modes)
    for outer in modes:
        for inner in modes:
            torch.testing.assert_close(hessian(function, outer, inner), expected)


def test_no_grad_holds_inside_nested_transforms():
    def cube(x):
        with torch.no_grad():
            constant = it.matmul(x, x)
        return (constant * x * x).sum()

    x = tensor(3)
    second = torch.func.grad(lambda x: torch.func.grad(cube)(x).sum())(x)
    torch.testing.assert_close(second, 2 * (x @ x).expand(3))


def test_vmap_over_stacked_weights():
    (first, second), x = (weights(seed=seed)[0] for seed in (0, 1)), tensor(64, dtype=np.float32)
    stack = torch.from_numpy(np.array([first.blocks, second.blocks]))
    got = torch.vmap(lambda blocks: it.linear(x, it.Weights("Q8_0", blocks)))(stack)
    same(got, np.array([quant.linear(x.numpy(), w) for w in (first, second)]))


BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.long)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", QUICK_AND_LONG)
def test_compiled_code_has_the_same_bits(name, backend):
    function, inputs = case(name)
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend=backend)
    same(gradients(compiled, inputs), gradients(function, inputs))

    def transformed(*inputs):
        stacks = [torch.stack([x, x * 1.25]) for x in inputs]
        each = torch.vmap(torch.func.grad(weighted(function)))(*stacks)
        return each, torch.func.jvp(function, inputs, inputs)

    compiled = torch.compile(transformed, fullgraph=True, backend=backend)
    same(compiled(*inputs), transformed(*inputs))


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::isobit.wave.SamplingWarning")
@pytest.mark.parametrize("name", FAMILIES)
def test_one_compiled_graph_serves_other_sizes(name):
    function, (first, *others) = case(name)
    if name == "simulate":
        simulate, (eps_r, sigma, first), others = function, (first, *others), ()
        function = lambda currents: simulate(eps_r, sigma, currents)  # noqa: E731
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager", dynamic=True)
    for copies in (5, 7, 11):
        inputs = torch.cat([first] * copies, -1 if name == "simulate" else 0), *others
        with torch.compiler.set_stance("default" if copies == 5 else "fail_on_recompile"):
            same(gradients(compiled, inputs), gradients(function, inputs))


def test_a_compiled_dual_level_keeps_its_tangent():
    def tangent(x):
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(x, x * x)
            return torch.autograd.forward_ad.unpack_dual(it.matmul(dual, x)).tangent

    x = tensor(3, 3)
    same(torch.compile(tangent, fullgraph=True, backend="aot_eager")(x), it.matmul(x * x, x))


def test_a_trace_with_cuda_tensors_keeps_its_results_on_their_device():
    """With PyTorch's stand-ins for tensors, which need no GPU."""
    arguments = rich(2, debye=())
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        x, eps_r = torch.empty(4, 32, device="cuda"), torch.empty(9, 12, device="cuda")
        w = it.Weights("Q8_0", torch.empty(5, 34, dtype=torch.uint8, device="cuda"))
        traces = it.simulate(**arguments | {"eps_r": eps_r})
        assert all(y.is_cuda for y in (it.matmul(x, x.T), it.linear(x, w), it.distances(x), traces))
        with pytest.raises(ValueError, match="eps_r is on cpu and sigma is on cuda"):
            it.simulate(**arguments | {"eps_r": torch.empty(9, 12), "sigma": eps_r})
