"""The operators of isobit.torch."""

import ctypes
import gc
import inspect

import numpy as np
import pytest
from support import assert_same_bits, uniform
from wave_support import rich

import isobit
from isobit import native, quant, topology, wave

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine"]
OPERATIONS = ["matmul", "linear", *METRICS, "simulate"]
FAMILIES = ["matmul", "linear", "euclidean", "simulate"]
QUICK_AND_LONG = [
    it if it in FAMILIES else pytest.param(it, marks=pytest.mark.long) for it in OPERATIONS
]

# PyTorch's own modules use parts of it that it warns about.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch", "ignore::FutureWarning:torch", "ignore:The .grad attribute"
)


@pytest.fixture(scope="module", autouse=True)
def _framework(need_module):
    global torch, it
    torch, it = need_module("torch"), isobit.torch


def tensor(*shape, dtype=np.float64, seed=0):
    return torch.from_numpy(np.asarray(uniform(shape, dtype, seed)))


def same(got, expected):
    if isinstance(got, tuple | list):
        for pair in zip(got, expected, strict=True):
            same(*pair)
    else:
        arrays = (it.to_numpy(x) if torch.is_tensor(x) else x for x in (got, expected))
        assert_same_bits(*arrays)


def weights(rows=5, columns=64, seed=0):
    w = quant.quantize(uniform((rows, columns), seed=seed))
    return w, it.Weights(w.kind, torch.from_numpy(w.blocks))


def survey(axes=2, **changes):
    """The three inputs that have derivatives, and the rest, with the CPML held fixed."""
    arguments = rich(axes, **changes)
    arguments["pml"] = wave.Problem(**arguments).pml
    return [arguments.pop(name) for name in ("eps_r", "sigma", "currents")], arguments


def case(name, numpy=False):
    """A function of tensors, and its inputs."""
    if name == "matmul":
        return it.matmul, (tensor(2, 3, 4), tensor(4, 2, seed=1))
    if name == "linear":
        w = weights()[1]
        return lambda x: it.linear(x, w, "f32"), (tensor(2, 64, dtype=np.float32),)
    if name in METRICS:
        return lambda x, y: it.distances(x, y, name), (tensor(4, 3), tensor(2, 3, seed=1))
    varied, rest = survey(shots=2, nt=50)
    if not numpy:  # the compiler fails on a NumPy array that it first meets inside a transform
        rest = torch.utils._pytree.tree_map_only(np.ndarray, torch.from_numpy, rest)
    else:
        rest["receivers"] = rest["receivers"].tolist()

    def simulate(eps_r, sigma, currents):
        return it.simulate(eps_r, sigma, currents=currents, **rest)

    return simulate, tuple(map(torch.from_numpy, varied))


def tracked(inputs):
    return tuple(x.clone().requires_grad_() for x in inputs)


def like(x, seed=7):
    return tensor(*x.shape, seed=seed).to(x.dtype)


def gradients(function, inputs):
    inputs = tracked(inputs)
    output = function(*inputs)
    return output, *torch.autograd.grad(output, inputs, like(output))


def weighted(function):
    return lambda *inputs: (function(*inputs) * 3).sum()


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
    for x in (torch.ones(3, 2), torch.ones(0, 2)):
        assert not gradients(lambda x: it.distances(x, metric=metric), [x])[1].any()


def test_the_gradient_is_right_for_near_points_far_from_the_origin():
    x = 1e5 + tensor(20, 3, dtype=np.float32)
    direct = "donot_use_mm_for_euclid_dist"
    expected = gradients(lambda x: torch.cdist(x, x, compute_mode=direct), [x.double()])[1]
    assert (gradients(it.distances, [x])[1] - expected).abs().max() < 1e-5


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_simulation_and_its_derivatives_have_the_librarys_bits(axes, dtype):
    (eps_r, _, currents), rest = survey(axes, shots=2, dtype=dtype, order=4, substeps="auto")
    if axes == 3:
        rest |= {"average": True, "source_components": [["x", "y"], ["z", "x"]]}
    op = wave.linearize(eps_r, 0.02, currents=currents, bf16=True, **rest)

    def simulate(eps_r, sigma, currents):
        return it.simulate(eps_r, sigma, currents=currents, bf16=True, **rest)

    inputs = tuple(map(torch.from_numpy, (eps_r, np.array(0.02), currents)))
    traces, *found = gradients(simulate, inputs)
    expected = op.vjp(like(traces).numpy())
    same([traces, found[0]], [op.traces, expected.eps_r])
    same(found[1:], [np.array(x, float) for x in (isobit.sum(expected.sigma), expected.currents)])
    changes = tuple(map(like, inputs))
    born = op.jvp(**dict(zip(["eps_r", "sigma", "currents"], changes, strict=True)))
    same(torch.func.jvp(simulate, inputs, changes)[1], born)


def test_the_simulation_takes_the_librarys_forms_of_arguments():
    arguments = rich(3)
    eps_r, pulses = arguments.pop("eps_r"), list(arguments["currents"][0])
    forms = [
        {"spacing": np.array(0.008), "pml": np.int64(2), "sigma": None, "debye": ()},
        {"spacing": np.full(3, 0.008), "pml": wave.Layer(2, 1, 2, 0.1), "sigma": 0.1},
        {"sigma": arguments["sigma"][::-1], "sources": arguments["sources"][:, ::-1]},
        {"currents": [pulses], "source_components": "y", "receiver_components": [["x"] * 3]},
    ]
    for form in forms:
        traces = it.simulate(torch.from_numpy(eps_r), **arguments | form)
        same(traces, wave.simulate(eps_r, **arguments | form))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_gradient_runs_the_forward_pass_once_and_then_frees_its_field(compiled, monkeypatch):
    simulate, inputs = case("simulate", numpy=True)
    runs, start = [], wave.Linearization.__init__
    monkeypatch.setattr(wave.Problem, "run", None)
    monkeypatch.setattr(
        wave.Linearization, "__init__", lambda *a, **k: runs.append(1) or start(*a, **k)
    )
    gc.collect()
    if compiled:
        simulate = torch.compile(simulate, fullgraph=True, backend="aot_eager")
    traces = simulate(*tracked(inputs))
    assert len(it._wave._stored) == 1
    traces.sum().backward()
    assert len(runs) == 1 and not it._wave._stored


def test_the_simulation_has_each_argument_of_the_librarys():
    def names(function):
        return set(inspect.signature(function).parameters)

    left_out = {"arguments", "dtype", "executor"}
    assert names(it.simulate) == (names(wave.Problem) | names(wave.linearize)) - left_out


def test_the_simulation_refuses_derivatives_that_it_lacks():
    (eps_r, sigma, currents), rest = survey()
    eps_r, mu_r = tracked(map(torch.from_numpy, (eps_r, rest.pop("mu_r"))))
    with pytest.raises(NotImplementedError, match="eps_r, sigma and currents only"):
        it.simulate(eps_r, sigma, currents=currents, mu_r=mu_r, **rest).sum().backward()
    loss = weighted(lambda eps_r: it.simulate(eps_r, sigma, currents=currents, **rest))
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        torch.func.grad(lambda eps_r: torch.func.grad(loss)(eps_r).sum())(eps_r)


FIXED = {
    "a pole's time": (1e-10, lambda x: {"debye": [(0.3, x)]}),
    "a pole's strength": (0.3, lambda x: {"debye": [(x, 1e-10)]}),
    "dt": (1e-11, lambda x: {"dt": x}),
    "spacing": (0.008, lambda x: {"spacing": x.expand(2)}),
    "a pml coefficient": (1.5, lambda x: {"pml": wave.Layer(2, x, 2, 0.1)}),
    "mu_r": (1.5, lambda x: {"mu_r": [[x] * 12] * 9}),
    "conductors": (0.0, lambda x: {"conductors": x}),
    "budget": (1e9, lambda x: {"budget": x}),
}


@pytest.mark.parametrize("name", FIXED)
def test_a_derivative_by_a_fixed_argument_is_refused_by_name(name):
    (eps_r, sigma, currents), rest = survey()
    eps_r, (value, argument) = torch.from_numpy(eps_r), FIXED[name]
    x = torch.tensor(value, dtype=torch.float64)

    def loss(eps_r, x):
        return it.simulate(eps_r, sigma, currents=currents, **rest | argument(x)).sum()

    def outer(x):
        return loss(eps_r, x) * torch.func.grad(lambda y: y * loss(eps_r, x))(x.new_ones(()))

    for derivative in (
        lambda: loss(*tracked([eps_r, x])).backward(),
        lambda: torch.func.grad(loss, 1)(eps_r, x),
        lambda: torch.func.jvp(lambda x: loss(eps_r, x), (x,), (x,)),
        lambda: torch.func.grad(outer)(x),
    ):
        with pytest.raises(NotImplementedError, match=f"detach {name}$"):
            derivative()

    plain = {
        key: torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.tolist, each)
        for key, each in argument(x).items()
    }

    def plain_loss(eps_r):
        return it.simulate(eps_r, sigma, currents=currents, **rest | plain).sum()

    same(loss(eps_r, *tracked([x])), plain_loss(eps_r))
    same(torch.func.grad(loss)(eps_r, x), torch.func.grad(plain_loss)(eps_r))
    found = torch.func.jvp(lambda eps_r: loss(eps_r, x), (eps_r,), (eps_r,))
    same(found, torch.func.jvp(plain_loss, (eps_r,), (eps_r,)))


def test_currents_in_a_list_of_tensors_keep_their_derivatives():
    (eps_r, sigma, currents), rest = survey()

    def whole(x):
        return it.simulate(torch.from_numpy(eps_r), sigma, currents=x, **rest)

    def listed(x):
        return whole([shot.unbind() for shot in x.unbind()])

    x = (torch.from_numpy(currents),)
    same(gradients(listed, x), gradients(whole, x))
    same(torch.func.jvp(listed, x, x), torch.func.jvp(whole, x, x))


def test_the_simulation_misreads_no_mask_set_or_path(tmp_path):
    class Folder:
        def __fspath__(self):
            return str(tmp_path)

    arguments = rich(3)
    (eps_r,) = tracked([torch.from_numpy(arguments.pop("eps_r"))])
    it.simulate(eps_r, **arguments, storage="disk", folder=Folder())
    for name in ("sigma", "mu_r", "conductors", "sources", "receivers", "currents"):
        masked = np.ma.masked_array(arguments[name], True)
        for value in (masked, list(masked)):
            with pytest.raises(TypeError, match=f"{name} .* masked"):
                it.simulate(eps_r, **arguments | {name: value})
    with pytest.raises(ValueError, match="source_components"):
        it.simulate(eps_r, **arguments | {"source_components": {"x", "y"}})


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
    assert len(calls) == {"matmul": 1, "linear": 2, "cosine": 4}.get(name, 3)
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
    if name != "simulate":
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


def test_inputs_and_results_are_not_copied(monkeypatch):
    def spy(owner, name):
        function = getattr(owner, name)

        def call(*arguments, **options):
            result = function(*arguments, **options)
            seen.extend(getattr(x, "blocks", x) for x in (*arguments, result))
            return result

        monkeypatch.setattr(owner, name, call)

    seen = []
    for place in [(isobit._dense, "matmul"), (quant, "linear"), (topology, "distances")]:
        spy(*place)
    x, held = tensor(64, 64, dtype=np.float32).requires_grad_(), weights()[1]
    view = x.mT[::2]
    expected = [view, x, it.matmul(view, x), x, held.blocks, it.linear(x, held)]
    expected += [view, x, it.distances(view, x)]
    addresses = [native.tensor_to_ptr(x) for x in seen if not isinstance(x, str)]
    assert addresses == [x.data_ptr() for x in expected]


def test_tensor_to_ptr_sees_through_the_transforms():
    x, func, seen = tensor(3, 4), torch.func, []

    def look(x):
        seen.append(native.tensor_to_ptr(native.ensure_contiguous(x[..., 1:2].view(-1)[0])))
        return x.sum()

    func.grad(look)(x), func.vmap(look)(x), func.jvp(look, (x,), (x,))
    func.vmap(func.grad(look))(x), func.hessian(look)(x), func.functionalize(look)(x)
    assert seen == [x.data_ptr() + 8] * 6
    with pytest.raises(TypeError, match="no address"):
        native.tensor_to_ptr(x.to("meta"))


def test_tensor_to_ptr_finds_a_write_that_functionalize_has_put_off():
    def write(x):
        x[1].fill_(5)
        return ctypes.c_double.from_address(native.tensor_to_ptr(x) + 8).value

    assert torch.func.functionalize(write)(tensor(3)) == 5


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


def test_the_library_writes_into_cpu_tensors():
    x, w = tensor(3, 64, dtype=np.float32), weights()[0]
    for function, *inputs in [(isobit.exp, x), (quant.linear, x, w), (isobit.matmul, x, x.T)]:
        expected = function(*inputs)
        for out in (torch.empty(expected.shape), torch.empty(expected.shape[::-1]).T):
            assert function(*inputs, out=out) is out
            same(out, expected)
    expected = isobit.exp(x)
    same(isobit.exp(x, out=x), expected)


def test_a_negated_view_is_never_read_with_the_wrong_sign():
    x = tensor(3, 3)
    negated = torch.complex(x, x).conj().imag
    same(it.matmul(negated, x), it.matmul(-x, x))
    with pytest.raises(TypeError, match="a is a negated view"):
        isobit.matmul(negated, x)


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
