"""isobit.tensorflow."""

import functools

import numpy as np
import pytest
from support import assert_same_bits, uniform

import isobit
from isobit import topology

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine"]


@pytest.fixture(scope="module", autouse=True)
def _framework(need_module):
    global tf, it
    tf, it = need_module("tensorflow"), isobit.tensorflow


@pytest.fixture(params=["eager", "graph", "graph of unknown shapes"])
def run(request):
    """run(function, *arrays): its results, from tensors of those."""

    def call(function, *arrays):
        tensors = [it.to_tensor(array) for array in arrays]
        specs = [tf.TensorSpec(None, x.dtype) for x in tensors] if "unknown" in mode else None
        graph = tf.function(function, input_signature=specs, autograph=False)
        return (function if mode == "eager" else graph)(*tensors)

    mode = request.param
    return call


def same(got, expected):
    for tensor, array in zip(tf.nest.flatten(got), tf.nest.flatten(expected), strict=True):
        assert_same_bits(tensor.numpy(), np.asarray(array))


def subnormal_cloud(dtype, points=24, seed=0):
    """Every coordinate is subnormal, and so is every Manhattan distance."""
    return uniform((points, 3), dtype, seed) * (np.finfo(dtype).smallest_normal / 4)


def test_tensorflows_threads_do_flush():
    """Else the tests below would prove less."""
    x = subnormal_cloud(np.float32)
    doubled = tf.function(
        lambda x: tf.numpy_function(lambda x: x * 2, [x], x.dtype), autograph=False
    )
    assert x.all() and not doubled(it.to_tensor(x)).numpy().any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances_have_numpys_bits(run, dtype):
    x = np.concatenate([subnormal_cloud(dtype), uniform((5, 3), dtype)])
    y = subnormal_cloud(np.float32, 7, seed=1)

    def each(api, x, y):
        found = [api.distances(x, y, metric) for metric in METRICS]
        return *found, api.distances(x, metric="manhattan"), api.distances(x, condensed=True)

    same(run(functools.partial(each, it), x, y), each(topology, x, y))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_topology_has_numpys_bits(run, dtype):
    x = subnormal_cloud(dtype)
    radius = np.median(topology.distances(x, metric="manhattan"))
    diagrams = topology.rips(x, 2, radius, metric="manhattan").diagrams
    scales = np.linspace(0, radius, 9)
    diagnosis = topology.diagnose(x, radius, 2, "manhattan")
    assert len(diagrams[1]) and diagnosis.spacing > 0 and not diagnosis.duplicates

    def each(x, radius):
        bars = it.rips(x, 2, radius, metric="manhattan")
        pairs = it.edges(x, radius, "manhattan"), it.h0(x, radius, "manhattan")
        return bars, it.betti_numbers(bars, scales), pairs, it.diagnose(x, radius, 2, "manhattan")

    pairs = topology.edges(x, radius, "manhattan"), topology.h0(x, radius, "manhattan")
    fields = vars(diagnosis) | {"simplices": np.array(diagnosis.simplices, float)}
    expected = diagrams, topology.betti_numbers(diagrams, scales), pairs, fields
    same(run(each, x, radius), expected)


def test_every_bfloat16_and_float16_converts_exactly(run):
    bits = np.arange(2**16, dtype=np.uint16)
    bfloat16 = bits.view(tf.bfloat16.as_numpy_dtype)
    wide = (bits.astype(np.uint32) << 16).view(np.float32)
    assert_same_bits(it.to_numpy(it.to_tensor(bfloat16)), wide)
    for narrow, values in [(bfloat16, wide), (bits.view(np.float16),) * 2]:
        got = run(lambda x: it.distances(x, metric="manhattan"), narrow[:50])
        same(got, topology.distances(values[:50].astype(np.float32), metric="manhattan"))


def test_conversion_keeps_bits_and_a_tensor_does_not_follow_its_array():
    x = subnormal_cloud(np.float64, 400)
    original, tensor = x.copy(), it.to_tensor(x)
    assert_same_bits(it.to_numpy(it.to_tensor(x.T[::-1])), x.T[::-1])
    x[:] = 0
    for value in (tensor, tf.Variable(tensor), tf.keras.Variable(tensor)):
        assert_same_bits(it.to_numpy(value), original)
    assert np.shares_memory(it.to_numpy(tensor), it.to_numpy(tensor))
    assert not it.to_numpy(tensor).flags.writeable
    with pytest.raises(TypeError, match="no values yet"):
        tf.function(it.to_numpy)(tensor)


def test_variables_arrays_lists_and_integers_are_taken(run):
    x, whole = subnormal_cloud(np.float32), np.arange(6, dtype=np.int32).reshape(2, 3)
    given = [tf.Variable(x), tf.keras.Variable(x), x, x.tolist()]
    got = run(lambda y: [it.distances(each, y, "manhattan") for each in given], x)
    expected = [topology.distances(each, x, "manhattan") for each in (x, x, x, x.tolist())]
    same(got, expected)
    same(run(it.distances, whole), topology.distances(whole))


def test_a_graph_knows_the_shapes_and_serves_a_dataset():
    def shapes(x):
        return it.distances(x, x[:2]), it.distances(x, condensed=True), it.rips(x)[1]

    graph = tf.function(shapes).get_concrete_function(tf.TensorSpec([5, 3]))
    assert [list(x.shape) for x in graph.structured_outputs] == [[5, 2], [10], [None, 2]]
    clouds = np.array([subnormal_cloud(np.float32, seed=seed) for seed in range(8)])
    mapped = tf.data.Dataset.from_tensor_slices(clouds).map(
        lambda x: it.distances(x, metric="manhattan"), num_parallel_calls=4
    )
    same(list(mapped), [topology.distances(x, metric="manhattan") for x in clouds])


def test_errors_name_their_cause():
    x = tf.ones((3, 2))
    with pytest.raises(ValueError, match="x has 2 coordinates"):
        it.distances(x, tf.ones((3, 4)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="x has 2 coordinates"):
        tf.function(it.distances)(x, tf.ones((3, 4)))
    with pytest.raises(TypeError, match="complex"):
        it.rips(tf.complex(x, x))


def test_a_training_step_can_report_a_diagnosis():
    x = tf.Variable(uniform((9, 2)))
    step = tf.function(lambda: (tf.reduce_sum(x * x), it.diagnose(x)["diameter"]), autograph=False)
    with tf.GradientTape() as tape:
        loss, diameter = step()
    same([tape.gradient(loss, x), diameter], [2 * x.numpy(), topology.diagnose(x.numpy()).diameter])


def network(dtype="float32"):
    layers = tf.keras.layers
    inner = tf.keras.Sequential([layers.Dense(5, name="hidden", dtype=dtype)], name="inner")
    return tf.keras.Sequential([inner, layers.Dense(2, name="last", dtype=dtype)])


def is_restored(model):
    layers = model.layers + model.get_layer("inner").layers
    return not tf.config.functions_run_eagerly() and all("call" not in vars(x) for x in layers)


@pytest.mark.parametrize("warm", [False, True])
def test_capture_neither_misses_a_traced_model_nor_stays_in_it(warm):
    model, x = network(), uniform((10, 4), np.float32)
    if warm:
        model.predict(x, verbose=0)
    with it.capture(model, ["inner/hidden", "last"]) as activations:
        predicted = model.predict(x, batch_size=4, verbose=0)
    model.predict(x, verbose=0), model(x)
    assert is_restored(model)
    assert_same_bits(activations["last"], predicted)
    np.testing.assert_allclose(activations["inner/hidden"], model.layers[0](x).numpy(), atol=1e-6)
    assert activations.diagnose()["last"] == topology.diagnose(predicted)


def test_captures_nest_and_take_bfloat16():
    model, x = network("bfloat16"), uniform((2, 3, 4), np.float32)
    with (
        it.capture(model, "last") as samples,
        it.capture(model, "last", axis=-1, limit=4) as tokens,
    ):
        y = model(x).numpy().astype(np.float32)
    assert is_restored(model)
    assert_same_bits(samples["last"], y.reshape(2, 6))
    assert_same_bits(tokens["last"], y.reshape(6, 2)[:4])


def test_capture_takes_a_subclassed_model_and_a_quantized_layer():
    class Model(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = tf.keras.layers.Dense(3, name="dense")

        def call(self, x):
            return self.dense(x)

    model, x = Model(), uniform((5, 4), np.float32)
    for _ in ("plain", "quantized"):
        with it.capture(model, "dense") as activations:
            y = model(x)
        assert_same_bits(activations["dense"], y.numpy())
        if not model.dense.quantization_mode:
            model.dense.quantize("int8")


def test_layers_are_restored_after_any_failure():
    model = network()
    with pytest.raises(ValueError, match="nowhere"), it.capture(model, ["last", "inner/nowhere"]):
        pass
    assert is_restored(model)
    with pytest.raises(TypeError, match="not a Keras model"), it.capture(model, ["last", "last/x"]):
        pass
    with pytest.raises(KeyboardInterrupt), it.capture(model, "last"):
        raise KeyboardInterrupt
    assert is_restored(model)
