"""isobit.torch.simulate: its bits, its arguments and the derivatives that it refuses."""

import gc
import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from torch_support import PYTORCHS_WARNINGS, case, gradients, like, same, survey, tracked, weighted
from wave_support import rich, richer

import isobit
from isobit import wave

pytestmark = PYTORCHS_WARNINGS


@pytest.fixture(scope="module", autouse=True)
def _framework(need_module):
    global torch, it
    torch, it = need_module("torch"), isobit.torch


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
    assert len(it._wave_passes._stored) == 1
    traces.sum().backward()
    assert len(runs) == 1 and not it._wave_passes._stored


def test_the_simulation_has_each_argument_of_the_librarys():
    def names(function):
        return set(inspect.signature(function).parameters)

    left_out = {"arguments", "dtype", "by"}
    assert names(it.simulate) == (names(wave.Problem) | names(wave.linearize)) - left_out


def varied(layout, **options):
    """A function of the five arrays that have derivatives, those, and its linearization."""
    arguments = richer(layout, shots=2, nt=30)
    op = wave.linearize(**arguments, by=("mu_r", "debye"))
    strengths, times = zip(*arguments.pop("debye"), strict=True)
    names = ("eps_r", "sigma", "currents", "mu_r")
    inputs = [*(arguments.pop(name) for name in names), np.array(strengths)]

    def simulate(*tensors):
        given = dict(zip(names, tensors, strict=False)) | {"pml": op.pml}
        return it.simulate(**arguments | given | options, debye=zip(tensors[4], times, strict=True))

    return simulate, tuple(map(torch.from_numpy, inputs)), op


@pytest.mark.parametrize(
    ("layout", "spread"), [("TE, layers_inside", True), ("3-D, per_component", False)]
)
def test_every_route_to_a_second_derivative_has_the_librarys_bits(layout, spread, monkeypatch):
    with ThreadPoolExecutor(2) as pool:
        tasks, submit = [], pool.submit
        monkeypatch.setattr(pool, "submit", lambda *a, **k: tasks.append(1) or submit(*a, **k))
        simulate, inputs, op = varied(layout, executor=pool if spread else None)
        weights, changes = like(torch.from_numpy(op.traces)), tuple(map(like, inputs))
        named = dict(zip(vars(op.vjp(weights)), changes, strict=True))
        same(gradients(simulate, inputs)[1:], list(vars(op.vjp(weights)).values()))
        same(torch.func.jvp(simulate, inputs, changes)[1], op.jvp(**named))

        def loss(*tensors):
            return (simulate(*tensors) * weights).sum()

        def slope(*tensors):
            return (torch.func.jvp(simulate, tensors, changes)[1] * weights).sum()

        everything = tuple(range(5))
        expected = list(vars(op.problem.hvp(weights, **named, by=op.by)).values())
        same(list(torch.func.jvp(torch.func.grad(loss, everything), inputs, changes)[1]), expected)
        same(list(torch.func.grad(slope, everything)(*inputs)), expected)
        for product in (torch.autograd.functional.vhp, torch.autograd.functional.hvp):
            same(list(product(loss, inputs, changes)[1]), expected)
    assert bool(tasks) == spread


def test_uniform_materials_pass_gradgradcheck():
    arguments = richer("TE", nt=20)
    arguments |= {
        "eps_r": torch.from_numpy(arguments["eps_r"]),
        "pml": wave.Problem(**arguments).pml,
    }

    def simulate(sigma, mu_r, strength):
        given = {"sigma": sigma, "mu_r": mu_r, "debye": [(strength, 1e-10)]}
        return it.simulate(**arguments | given)[..., -2:]

    inputs = tracked(torch.tensor(x, dtype=torch.float64) for x in (0.02, 1.5, 0.7))
    assert torch.autograd.gradcheck(simulate, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(simulate, inputs, check_fwd_over_rev=True, fast_mode=True)


def test_the_simulation_refuses_derivatives_that_it_lacks():
    (eps_r, sigma, currents), rest = survey()
    eps_r, grad = torch.from_numpy(eps_r), torch.func.grad
    loss = weighted(lambda eps_r: it.simulate(eps_r, sigma, currents=currents, **rest))
    with pytest.raises(NotImplementedError, match="first and second derivatives only"):
        grad(lambda x: grad(lambda y: grad(loss)(y).sum())(x).sum())(eps_r)
    with pytest.raises(NotImplementedError, match="need a reverse pass"):
        torch.func.jvp(lambda x: torch.func.jvp(loss, (x,), (eps_r,))[1], (eps_r,), (eps_r,))


FIXED = {
    "a pole's time": (1e-10, lambda x: {"debye": [(0.3, x)]}),
    "resistances": (50.0, lambda x: {"resistances": x}),
    "dt": (1e-11, lambda x: {"dt": x}),
    "spacing": (0.008, lambda x: {"spacing": x.expand(2)}),
    "a pml coefficient": (1.5, lambda x: {"pml": wave.Layer(2, x, 2, 0.1)}),
    "sigma_m": (1.5, lambda x: {"sigma_m": [[x] * 12] * 9}),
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
