"""Convolution, pooling and batch normalization, against NumPy's own unfolding."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import DTYPES, assert_same_bits, uniform

import isobit

WINDOWS = [
    ((3, 3), (1, 1), (1, 1), (1, 1)),
    ((2, 3), (2, 1), (0, 2), (3, 2)),
    ((1, 1), (2, 2), (0, 0), (1, 1)),
]


def windows(x, size, stride, padding, dilation, fill=0):
    """Images x channels x taps x rows x columns."""
    padded = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    reach = [(s - 1) * d + 1 for s, d in zip(size, dilation, strict=True)]
    view = sliding_window_view(padded, reach, (2, 3))[
        :, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]
    ]
    return np.moveaxis(view.reshape(*view.shape[:4], -1), -1, 2)


@pytest.fixture(params=["reference", "auto"], autouse=True)
def each_backend(request):
    with isobit.using(backend=request.param):
        yield


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(("channels", "outputs", "groups"), [(40, 18, 1), (6, 10, 2), (3, 3, 3)])
def test_a_convolution_is_gemm_on_the_unfolded_image(dtype, window, channels, outputs, groups):
    x, bias = uniform((2, channels, 7, 9), dtype), uniform(outputs, dtype, 1)
    weights = uniform((outputs, channels // groups, *window[0]), dtype, 2)
    weights.flat[0] = np.inf  # which meets the padding's zeros
    unfolded = windows(x, *window)
    product = isobit.matmul(
        weights.reshape(groups, outputs // groups, -1),
        unfolded.reshape(2, groups, weights[0].size, -1),
    )
    expected = product.reshape(2, outputs, *unfolded.shape[3:]) + bias[:, None, None]
    assert_same_bits(isobit.conv2d(x, weights, bias, *window[1:], groups), expected)


@pytest.mark.parametrize("window", WINDOWS)
def test_pooling(window):
    x = uniform((2, 3, 7, 9), np.float32) - 1
    assert_same_bits(isobit.max_pool2d(x, *window), windows(x, *window, -np.inf).max(axis=2))
    sums = isobit.sum(windows(x, *window), axis=2)
    assert_same_bits(isobit.mean_pool2d(x, *window), sums / np.float32(np.prod(window[0])))
    assert isobit.max_pool2d(x, 2).shape == (2, 3, 3, 4)


@pytest.mark.parametrize("shape", [(300, 5), (4, 5, 300), (3, 5, 4, 6)])
def test_batch_norm(shape):
    x, scale, bias = uniform(shape) + 1e6, uniform(5, seed=1), uniform(5, seed=2)
    axes = (0, *range(2, x.ndim))
    y, mean, variance = isobit.batch_norm_training(x, scale, bias, 1e-3)
    assert_same_bits(mean, isobit.sum(x, axes) / (x.size / 5))
    np.testing.assert_allclose(variance, x.var(axes), 1e-9)
    factor = scale / np.sqrt(variance + 1e-3)
    assert_same_bits(y, ((x.swapaxes(1, -1) - mean) * factor + bias).swapaxes(1, -1).copy())
    assert_same_bits(isobit.batch_norm(x, scale, bias, mean, variance, 1e-3), y)


X = np.ones((1, 4, 5, 5))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: isobit.conv2d(X[0], X), "x needs four axes"),
        (lambda: isobit.conv2d(X, X[:, :3]), r"weights needs the shape \(1, 4, 5, 5\)"),
        (lambda: isobit.conv2d(X, X[:, :2], groups=2), "2 groups do not divide 4 channels and 1"),
        (lambda: isobit.conv2d(X, X, bias=[1.0, 2]), "bias needs"),
        (lambda: isobit.conv2d(X, X, dilation=2), "spans 9 rows"),
        (lambda: isobit.max_pool2d(X, 2, stride=0), "stride is 0"),
        (lambda: isobit.max_pool2d(X, 2, padding=2**64 + 1), "padding is .*, outside"),
        (lambda: isobit.mean_pool2d(X, (1, 2, 3)), "one or two integers"),
        (lambda: isobit.batch_norm_training(X, np.ones(4), np.ones(5)), "bias needs"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_huge_windows_can_be_stopped_and_empty_images_take_no_time():
    with pytest.raises(ZeroDivisionError), isobit.progress(lambda _: 1 / 0):
        isobit.max_pool2d(X, 2**20, padding=2**19)
    assert np.isnan(isobit.batch_norm_training(np.empty((2**40, 1, 0)), [1], [1])[1])


def test_only_a_convolutions_bias_may_be_none():
    for call in (
        lambda: isobit.conv2d(X, None),
        lambda: isobit.batch_norm_training(None, [1], [1]),
        lambda: isobit.batch_norm(X, [1], [1], None, None),
    ):
        with pytest.raises(TypeError, match="is object"):
            call()
