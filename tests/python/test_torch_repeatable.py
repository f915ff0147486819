"""`isobit.torch.repeatable`: its blocks, its lists, and the cases that PyTorch's samples lack."""

import importlib.util
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import COMMAND, run
from torch_support import PYTORCHS_WARNINGS, floats, same, tensor

import isobit

pytestmark = PYTORCHS_WARNINGS


@pytest.fixture
def strict(torch):
    with isobit.torch.repeatable(strict=True):
        yield


def test_a_block_takes_the_kernels_on_every_thread_and_gives_them_back(torch):
    a = floats(40, 3000)
    stock, ours = a @ a.T, isobit.matmul(a.numpy(), a.numpy().T)
    assert stock.numpy().tobytes() != ours.tobytes()
    tables = [
        torch._C._dispatch_dump(name) for name in ("aten::mm", "aten::i0", "aten::lstm.input")
    ]
    with pytest.raises(KeyError), isobit.torch.repeatable():
        with isobit.torch.repeatable(strict=True):
            same(a @ a.T, ours)
        with ThreadPoolExecutor(3) as pool:
            same(list(pool.map(lambda _: a @ a.T, range(9))), [ours] * 9)
        raise KeyError
    same(a @ a.T, stock)
    assert tables == [
        torch._C._dispatch_dump(name) for name in ("aten::mm", "aten::i0", "aten::lstm.input")
    ]
    assert torch.backends.mha.get_fastpath_enabled()


def test_every_operator_is_in_one_list_and_every_rule_has_an_operator(torch):
    from isobit.torch._repeatable import catalog, override

    lists = isobit.torch.operators()
    assert sum(map(len, lists)) == len(set().union(*lists)) == len(catalog.stock_keys()) > 2900
    assert {"aten::mm", "aten::mm.out", "aten::gelu_"} <= lists.ours
    assert {"aten::cat", "aten::matmul"} <= lists.exact
    assert {"aten::i0", "aten::mkldnn_convolution"} <= lists.not_covered
    unused = override.RULES.keys() - set(map(catalog.family_of, lists.ours))
    # Only some releases have these.
    assert unused <= {"cholesky", "linalg__powsum", "linalg_matrix_sqrth", "linalg_polar"}


def sparse(torch):
    return torch.eye(3).to_sparse()


def on_a_gpu(torch):
    """Goes to the kernel for CUDA tensors, which strict mode never lets run."""
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
    return torch.ops.aten.mm.default.redispatch(keys, torch.eye(2), torch.eye(2))


GAPS = {
    "aten::i0": lambda torch: torch.ones(2).i0(),
    "aten::special_i1": lambda torch: torch.special.i1(torch.arange(2)),
    "aten::kaiser_window": lambda torch: torch.kaiser_window(5),
    "aten::sigmoid of complex numbers": lambda torch: torch.ones(2, dtype=torch.cfloat).sigmoid(),
    "aten::cumprod of torch.complex64": lambda torch: torch.ones(2, dtype=torch.cfloat).cumprod(0),
    "of SparseCPU tensors": lambda torch: sparse(torch) @ torch.eye(3),
    "aten::quantize_per_tensor": lambda torch: torch.quantize_per_tensor(
        torch.eye(2), 1, 0, torch.qint8
    ),
    "set_flush_denormal": lambda torch: torch.set_flush_denormal(True),
    "CUDA tensors": on_a_gpu,
}


@pytest.mark.parametrize("name", GAPS)
def test_strict_mode_refuses_a_gap_by_name(torch, strict, name):
    if name == "CUDA tensors" and not torch.version.cuda:
        pytest.skip("this PyTorch has no CUDA kernels")
    for _ in range(2):
        with pytest.raises(isobit.torch.NotRepeatableError, match=name):
            GAPS[name](torch)


def test_a_gap_warns_once_at_the_users_line_and_still_works(torch):
    x = floats(5).requires_grad_()
    expected = x.i0(), *torch.autograd.grad(x.i0().sum(), x), (sparse(torch) * 2.5).to_dense()
    with isobit.torch.repeatable(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        same(
            [x.i0(), *torch.autograd.grad(x.i0().sum(), x), (sparse(torch) * 2.5).to_dense()],
            expected,
        )
    texts = [str(it.message) for it in caught]
    assert len(texts) == len(set(texts)) and "aten::i0," in texts[0] and "special_i1" in texts[1]
    assert {(it.category, it.filename) for it in caught} == {
        (isobit.torch.NotRepeatableWarning, __file__)
    }


def test_what_is_unknown_is_not_assumed_safe(torch, monkeypatch):
    from isobit.torch._repeatable import native

    with isobit.torch.repeatable(strict=True):
        library = torch.library.Library("isobit_test", "DEF")
        library.define("late(Tensor x) -> Tensor")
        library.impl("late", lambda x: x + 1, "CPU")
        with pytest.raises(isobit.torch.NotRepeatableError, match="isobit_test::late"):
            torch.ops.isobit_test.late(torch.ones(1))
        assert torch.ops.isobit_test.late(torch.tensor(1)) == 2
    monkeypatch.setattr(native, "IS_KNOWN", False)
    with pytest.raises(isobit.torch.NotRepeatableError, match="PyTorch 2"):
        isobit.torch.repeatable(strict=True)
    torch.ones(2).i0()


def test_a_determinant_is_exact_in_its_exponent(torch, strict):
    for dtype, reach in (torch.float32, 63), (torch.float64, 511):
        values = torch.from_numpy(np.ldexp(1.0, np.arange(-reach, reach))).to(dtype)
        a = torch.stack([values * 3, values], -1).diag_embed().flip(-1)
        same(torch.linalg.det(a), -3 * values * values)


def test_layers_and_distances_do_not_choose_their_steps_by_the_batch(torch, strict):
    h = floats(4, 3, 40).bfloat16()
    layer, gru = (
        torch.nn.Linear(40, 50).bfloat16(),
        torch.nn.GRU(40, 9, batch_first=True).bfloat16(),
    )
    for function, batch in [
        (lambda h: layer(h[:, -1:]), h),
        (lambda h: gru(h)[0], h),
        (lambda x: torch.cdist(x, floats(5, 7)), floats(30, 7, seed=1)),
        (lambda x: torch.cdist(x, floats(5, 7)), floats(30, 7, seed=1).requires_grad_()),
    ]:
        assert torch.equal(function(batch), torch.cat([function(it) for it in batch.split(1)]))


def test_distances_of_many_rows_keep_their_second_derivatives(torch, strict):
    x, y = tensor(27, 2).requires_grad_(), tensor(3, 2, seed=1).requires_grad_()
    assert torch.autograd.gradgradcheck(torch.cdist, (x, y), fast_mode=True)


def test_compiled_functions_run_eagerly(torch):
    graphs = []
    function = torch.compile(
        lambda x: x.exp().sum(), backend=lambda graph, _: graphs.append(graph) or graph
    )
    with isobit.torch.repeatable(strict=True):
        same(function(floats(99)), floats(99).exp().sum())
        assert not graphs
        from torch._inductor.output_code import CompiledFxGraph

        with pytest.raises(isobit.torch.NotRepeatableError, match="generated"):
            CompiledFxGraph.__call__(None, [])
    function(floats(99))
    assert graphs


def test_the_number_of_threads_is_pytorchs(torch, strict):
    def sizes():
        results = []
        for threads in 1, 3:
            torch.set_num_threads(threads)
            results.append(floats(300, 300) @ floats(300, 300))
            assert isobit.last_run().threads == min(threads, isobit.hardware().cores)
        return results

    before = torch.get_num_threads()
    try:
        same(*sizes())
    finally:
        torch.set_num_threads(before)


def test_repeated_indices_do_not_race(torch, strict):
    indices, values = torch.arange(400_000) % 3, floats(400_000)
    expected = np.zeros(3, np.float32)
    np.add.at(expected, indices.numpy(), values.numpy())
    threads = torch.get_num_threads()
    same(torch.zeros(3).index_put_((indices,), values, accumulate=True), expected)
    same(torch.zeros(3).index_add_(0, indices, values), expected)
    same(torch.zeros(3).scatter_add_(0, indices, values), expected)
    assert torch.get_num_threads() == threads


VARIATES = {
    "norm": lambda x: x.normal_(),
    "expon": lambda x: x.exponential_(),
    "cauchy": lambda x: x.cauchy_(),
    "gibrat": lambda x: x.log_normal_(0, 1),
    "uniform": lambda x: x.uniform_(-3, 1) / 4 + 0.75,
}


@pytest.mark.parametrize("name", VARIATES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_variates_have_their_distributions_and_follow_the_state(
    torch, strict, need_module, name, dtype
):
    def draw():
        return VARIATES[name](torch.empty(50_001, dtype=getattr(torch, dtype)))

    torch.manual_seed(1)
    first, state, second = draw(), torch.get_rng_state(), draw()
    assert need_module("scipy.stats").kstest(first.numpy(), name).pvalue > 0.001
    assert abs(np.corrcoef(first.argsort().argsort(), second.argsort().argsort())[0, 1]) < 0.02
    torch.set_rng_state(state)
    same(draw(), second)


def test_choices_have_their_chances_and_follow_a_generator(torch, strict):
    generator, state = torch.Generator().manual_seed(3), torch.get_rng_state()
    chances = torch.tensor([0.5, 0, 0.2, 0.3])
    draws = [
        torch.multinomial(chances, 20_000, True, generator=generator),
        torch.multinomial(chances.expand(20_000, 4), 1, generator=generator),
        torch.multinomial(chances.expand(20_000, 4), 2, generator=generator)[:, 0],
    ]
    for chosen in draws:
        shares = chosen.reshape(-1).bincount() / 20_000
        assert shares[1] == 0 and (shares - chances).abs().max() < 0.012
    for dtype in torch.bool, torch.bfloat16:
        ones = torch.empty(20_000, dtype=dtype).bernoulli_(0.3, generator=generator)
        assert abs(ones.double().mean() - 0.3) < 0.012
    assert abs(torch.empty(20_000).geometric_(0.25, generator=generator).mean() - 4) < 0.1
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(3)
    same(torch.randn(5), torch.randn(5, generator=generator.manual_seed(3)))


def against_stock(torch, function, tolerance=1e-5):
    torch.manual_seed(0)
    expected = function()
    with isobit.torch.repeatable(strict=True):
        for _ in range(2):
            torch.manual_seed(0)
            got = function()
            torch.testing.assert_close(
                got, expected, rtol=tolerance, atol=tolerance, check_stride=True
            )


def with_gradients(torch, model, x):
    x = x.requires_grad_()
    outputs = torch.utils._pytree.tree_leaves(model(x))
    loss = sum((y * floats(*y.shape, seed=5)).sum() for y in outputs)
    return *outputs, *torch.autograd.grad(loss, [x, *model.parameters()])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("LSTM", {}),
        ("LSTM", {"num_layers": 2, "bidirectional": True, "batch_first": True}),
        ("LSTM", {"bias": False}),
        ("GRU", {"num_layers": 2}),
        ("RNN", {"bidirectional": True}),
    ],
)
def test_recurrent_layers_agree_with_stock(torch, kind, options):
    against_stock(
        torch,
        lambda: with_gradients(torch, getattr(torch.nn, kind)(5, 9, **options), floats(6, 7, 5)),
    )


def test_an_lstm_has_the_same_bits_padded_or_packed(torch, strict):
    model, x = torch.nn.LSTM(5, 9, 2), floats(7, 2, 5)
    packed = model(torch.nn.utils.rnn.pack_padded_sequence(x, [7, 4]))[0]
    same(torch.nn.utils.rnn.pad_packed_sequence(packed)[0][:4], model(x)[0][:4])


def test_channels_last_gives_stocks_layouts_and_the_same_bits(torch):
    nn = torch.nn

    def results(layout):
        layers = nn.Conv2d(4, 36, 3), nn.BatchNorm2d(36), nn.SiLU(), nn.GroupNorm(2, 36)
        layers += nn.Conv2d(36, 36, 3, 2, 1, groups=36), nn.Conv2d(36, 8, 2, 1, 2, 2, groups=2)
        model = nn.Sequential(
            *layers, nn.Upsample(scale_factor=2, mode="bicubic"), nn.ConvTranspose2d(8, 3, 2)
        )
        return with_gradients(
            torch,
            model.to(memory_format=layout),
            floats(2, 4, 9, 9).contiguous(memory_format=layout),
        )

    against_stock(torch, lambda: results(torch.channels_last), 2e-4)
    with isobit.torch.repeatable(strict=True):
        both = [
            torch.manual_seed(0) and results(it)
            for it in (torch.channels_last, torch.contiguous_format)
        ]
    same(*both)


def test_a_convolution_makes_no_copy_with_the_channels_last(torch, strict, monkeypatch):
    from isobit.torch._repeatable import native

    layer = torch.nn.Conv2d(6, 10, 3).to(memory_format=torch.channels_last)
    x = floats(2, 6, 7, 11).contiguous(memory_format=torch.channels_last).requires_grad_()
    made, allocate = [], native.allocate
    monkeypatch.setattr(native, "allocate", lambda it: made.append(it.shape) or allocate(it))
    y = layer(x)
    y.backward(y.detach())
    assert [it for it in made if np.prod(it) > 100] == [y.shape, x.shape, layer.weight.shape]


@pytest.mark.parametrize("form", [{}, {"foreach": True}, {"fused": True}])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("SGD", {"momentum": 0.9, "dampening": 0.2, "maximize": True}),
        ("Adam", {"amsgrad": True, "weight_decay": 0.1}),
        ("AdamW", {}),
        ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1}),
    ],
)
def test_optimizers_agree_with_stock(torch, kind, options, form):
    def weights():
        parameters = [floats(5, 7).requires_grad_(), floats(3).requires_grad_()]
        optimizer = getattr(torch.optim, kind)(parameters, 0.05, **options, **form)
        for step in range(4):
            for x in parameters:
                x.grad = floats(*x.shape, seed=step + 1)
            optimizer.step()
        return parameters

    against_stock(torch, weights)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_decompositions_give_back_their_matrix(torch, strict, dtype):
    a = tensor(2, 5, 5, dtype=dtype) + (
        1j * tensor(2, 5, 5, seed=1) if dtype == np.complex128 else 0
    )
    u, s, vh = torch.linalg.svd(a[:, :3], full_matrices=False)
    torch.testing.assert_close(u * s.unsqueeze(1) @ vh, a[:, :3])
    for matrix, decompose in (a + a.mH, torch.linalg.eigh), (a, torch.linalg.eig):
        values, vectors = decompose(matrix)
        torch.testing.assert_close(
            matrix.to(vectors.dtype) @ vectors, vectors * values.unsqueeze(1)
        )
        torch.testing.assert_close(vectors.norm(dim=1), torch.ones(2, 5, dtype=torch.float64))
    with pytest.raises(torch.linalg.LinAlgError, match="positive-definite"):
        torch.linalg.cholesky(-a @ a.mH)
    with pytest.raises(torch.linalg.LinAlgError, match="non-finite"):
        torch.linalg.svd(a[:, :3] * np.nan, full_matrices=False)


@pytest.mark.parametrize("length", [131, 400, 2 * 257])
def test_long_fourier_transforms_agree_with_stock(torch, length):
    x = tensor(2, length)
    against_stock(torch, lambda: (torch.fft.rfft(x), torch.fft.ifft(x)), 1e-12)


def test_special_functions_are_right_in_their_tails(torch):
    near = torch.tensor([1e-300, 1e-30, 1e-9, 0.004, 0.3, 0.9, 1 - 1e-15], dtype=torch.float64)
    wide = torch.tensor([-37.3, -2.5, -1e-3, 0.7, 3.0, 24.9, 26.0, 1e9], dtype=torch.float64)
    special = torch.special
    of_wide = special.digamma, special.log_ndtr, special.erfcx, lambda x: special.polygamma(1, x)
    expected = [special.erfinv(near), special.ndtri(near), *(f(wide) for f in of_wide)]
    with isobit.torch.repeatable(strict=True):
        got = [special.erfinv(near), special.ndtri(near), *(f(wide) for f in of_wide)]
    torch.testing.assert_close(got, expected, rtol=1e-8, atol=0)


def test_autocast_subclasses_and_transforms_pass_through(torch):
    class Tagged(torch.Tensor):
        pass

    def results():
        model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)), floats(3, 8)
        with torch.autocast("cpu"):
            narrow = with_gradients(torch, model, x.clone())
        tagged = model(x.as_subclass(Tagged))
        assert type(tagged) is Tagged
        each = torch.vmap(torch.func.grad(lambda row: model(row).exp().sum()))(x)
        return *narrow, tagged.as_subclass(torch.Tensor), each

    against_stock(torch, results, 0.03)


def test_narrow_types_are_computed_wide_and_rounded_once(torch, strict):
    functional = torch.nn.functional
    for dtype in torch.bfloat16, torch.float16:
        x, w, b = (floats(*shape).to(dtype) for shape in [(5, 300), (70, 300), (70,)])
        for function, inputs in [
            (functional.linear, (x, w, b)),
            (lambda x, w: x @ w.T.contiguous(), (x, w)),
            (lambda x: functional.layer_norm(x, [300]), (x,)),
            (lambda x, w: functional.conv1d(x[None], w[:, :15].view(70, 5, 3)), (x, w)),
            (lambda x: x.mean(0), (x,)),
            (functional.gelu, (x,)),
        ]:
            assert torch.equal(
                function(*inputs), function(*(it.float() for it in inputs)).to(dtype)
            )


def test_a_traced_module_computes_on_new_input(torch, strict):
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no TorchScript")
    nn, functional = torch.nn, torch.nn.functional

    class Layers(nn.Module):
        def __init__(self):
            super().__init__()
            self.images = nn.Sequential(
                *(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.BatchNorm2d(4), nn.ConvTranspose2d(4, 4, 2)),
                *(nn.GroupNorm(2, 4), nn.MaxPool2d(2), nn.Upsample(scale_factor=2, mode="bicubic")),
                *(nn.AdaptiveAvgPool2d(3), nn.Flatten(2), nn.Conv1d(4, 5, 2), nn.Linear(8, 8)),
                *(nn.LayerNorm(8), nn.GELU(), nn.TransformerEncoderLayer(8, 2, 16)),
            )
            self.lstm, self.gru, self.cell = nn.LSTM(8, 8), nn.GRU(8, 8), nn.LSTMCell(8, 8)

        def forward(self, x):
            y = self.gru(self.lstm(self.images(x))[0])[0]
            attended = functional.scaled_dot_product_attention(*[y[None]] * 3)
            return attended.softmax(-1), self.cell(y[0])[0].std(0)

    model, x, new = Layers().eval(), floats(2, 3, 9, 9), floats(2, 3, 9, 9, seed=1)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        warnings.filterwarnings("ignore", ".*torch.jit.trace")
        for _ in range(2):  # without plans, and with them
            same(torch.jit.trace(model, x, check_trace=False)(new), model(new))
        assert not torch.equal(model(x)[0], model(new)[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_odd_power_keeps_the_sign(torch, strict, dtype):
    x = torch.from_numpy(np.array([-1, 1, -0.0, -0.5, -2, -np.inf], dtype))
    odd = 2**24 + 1
    same(x.pow(odd), np.array([-1, 1, -0.0, -0.0, -np.inf, -np.inf], dtype))
    same(x.pow(-float(odd)), np.array([-1, 1, -np.inf, -np.inf, -0.0, -0.0], dtype))
    same(x.pow(odd + 1), np.array([1, 1, 0, 0, np.inf, np.inf], dtype))


@pytest.mark.parametrize("name", ["std_mean", "var_mean"])
def test_a_spread_survives_squares_outside_float32(torch, strict, name):
    sizes = torch.tensor([1e-36, 1e-25, 1e-12, 0, 1, 1e14, 6e18, 1e19, 1e38])
    x = torch.cat([sizes[:, None] * torch.tensor([1, -1, 3]), torch.full((1, 3), 2.0**127)])
    function = getattr(torch, name)
    for rows in x, x.flip(0):
        expected = [it.float() for it in function(rows.double(), 1)]
        torch.testing.assert_close(list(function(rows, 1)), expected, rtol=1e-6, atol=0)


@pytest.mark.linux
def test_exec_covers_an_exit_handler_from_before_the_import(need):
    need(importlib.util.find_spec("torch"), "torch")
    code = """
import atexit
def draw():
    torch.manual_seed(0)
    print(torch.randn(2).tolist())
atexit.register(draw)
import torch
draw()
"""
    result = run(COMMAND, "exec", "--", sys.executable, "-c", code)
    during, at_exit = result.stdout.splitlines()
    assert during == at_exit and "Traceback" not in result.stderr


@pytest.mark.parametrize("name", ["fmod", "remainder"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_remainders_are_stocks_and_exact_where_the_quotient_overflows(torch, name, dtype):
    function, dtype = getattr(torch, name), getattr(torch, dtype)
    x, limits = (floats(67) * 99).to(dtype), torch.finfo(dtype)
    cases = [(x, x.flip(0)), (x, 0.37), (x, -2), (torch.arange(-9, 9), x[:1]), (x.int(), 7)]
    cases += [(5.3, x)] * (name == "remainder")
    expected = [function(*it) for it in cases]
    with isobit.torch.repeatable(strict=True):
        for _ in range(2):
            torch.testing.assert_close([function(*it) for it in cases], expected, rtol=0, atol=0)
        rests = function(torch.full((67,), limits.max, dtype=dtype), 7 * limits.tiny)
    assert rests.tolist() == [limits.max % (7 * limits.tiny)] * 67


@pytest.mark.parametrize("name", ["fmod", "remainder"])
def test_a_remainder_does_not_take_its_operands_type_from_its_result(torch, name):
    function, x, y = getattr(torch, name), floats(67) * 99, floats(67, seed=1) + 3

    def results():
        cases = [(x, y), (x.double(), y), (x.half(), 0.37), (x.long() + 2**40, 7)]
        types = torch.bfloat16, torch.float32, torch.float64
        return (
            *(function(*it, out=torch.empty(67, dtype=dtype)) for it in cases for dtype in types),
            getattr(x.bfloat16(), f"{name}_")(y),
        )

    against_stock(torch, results, 0)


def test_negation_turns_both_zeros_of_a_complex_number(torch, strict):
    assert torch.view_as_real(-torch.zeros(67, dtype=torch.complex64)).signbit().all()


def test_a_narrow_result_does_not_round_wide_operands(torch):
    x = tensor(67) + 1e10

    def results():
        functions = torch.sin, torch.tan, lambda x, out: torch.lerp(x, 1 - x, 0.5, out=out)
        return (
            *(function(x, out=torch.empty(67)) for function in functions),
            torch.exp(x * 1j, out=torch.empty(67, dtype=torch.complex64)),
            x.float().sub_(x / 2, alpha=2),
            x.float().addcmul_(x, -x.sign()),
        )

    against_stock(torch, results)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_antialiasing_spreads_a_nan_only_as_far_as_its_kernel(torch, mode):
    x = tensor(23, 1, 2, 23)
    x.diagonal(0, 0, 3).fill_(np.nan)
    resize = torch.nn.functional.interpolate
    against_stock(
        torch, lambda: [resize(x, (2, n), mode=mode, antialias=True).isnan() for n in (7, 40)]
    )


def gaps_and_gradient_gaps(torch, function, x):
    """Where a NaN in the first place reaches: from x, and back from the result."""

    def with_nan(x):
        return x.detach().flatten().index_fill(0, torch.tensor(0), np.nan).view_as(x)

    y = function(x.requires_grad_())
    return function(with_nan(x)).isnan(), torch.autograd.grad(y, x, with_nan(y))[0].isnan()


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_points_outside_an_image_touch_none_of_its_pixels(torch, mode):
    grid = tensor(1, 9, 9, 2) * 2
    grid[0, 0, 0] = 3

    def sample(x):
        return torch.nn.functional.grid_sample(x, grid, mode, align_corners=False)

    against_stock(torch, lambda: gaps_and_gradient_gaps(torch, sample, tensor(1, 1, 7, 8)))


def test_a_pixel_that_shrinking_skips_gets_no_gradient(torch):
    def shrink(x):
        return torch.nn.functional.interpolate(x, (4, 3), mode="bilinear")

    against_stock(torch, lambda: gaps_and_gradient_gaps(torch, shrink, tensor(1, 2, 24, 26)))


def test_integers_are_combined_before_a_float_result_rounds_them(torch):
    x, small = torch.arange(67) + 2**40, torch.arange(67, dtype=torch.int8)

    def results():
        calls = [
            lambda out: torch.add(x, 1 - x, alpha=1, out=out),
            lambda out: torch.sub(2 * x + 1, x, alpha=2, out=out),
            lambda out: torch.addcmul(-x, x, torch.ones_like(x), out=out),
            lambda out: torch.pow(small, 3, out=out),
            lambda out: torch.div(x, 3, rounding_mode="floor", out=out),
            lambda out: torch.div(small, 4, out=out),
        ]
        return [call(torch.empty(67)) for call in calls]

    against_stock(torch, results, 0)
