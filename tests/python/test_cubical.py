"""Cubical persistence, in Python and as a command."""

import io

import numpy as np
import pytest
from scipy import ndimage
from support import DTYPES, assert_same_bits, command, uniform
from topology_support import on_every_path, sorted_bars

import isobit
from isobit import topology

INF = np.inf
RING = np.array([[1, 2, 1], [2, 7, 3], [1, 2, 0]])


def random_image(random, most):
    shape = random.integers(1, most, random.integers(1, 4), endpoint=True)
    kind = random.integers(4)
    image = random.integers(-2, 3, shape) * 1.0 if kind % 2 else random.normal(size=shape)
    if kind >= 2:
        image[random.random(shape) < 0.15] = INF
    return image.astype(DTYPES[random.integers(2)])


def everything(barcode):
    return barcode.diagrams + barcode.birth_pixels + barcode.death_pixels


def test_a_ring():
    barcode = topology.cubical(RING, construction="vertices", pixels=True)
    assert barcode.diagrams[0].tolist() == [[0, INF], [1, 2], [1, 2], [1, 2]]
    assert barcode.diagrams[1].tolist() == [[3, 7]] and barcode.betti(4).tolist() == [1, 1]
    assert barcode.birth_pixels[1].tolist() == [[1, 2]] and barcode.death_pixels[1].tolist() == [
        [1, 1]
    ]
    assert barcode.death_pixels[0][0].tolist() == [-1, -1]


@pytest.mark.parametrize("construction", ["cells", "vertices"])
def test_random_images_agree_with_gudhi_on_every_path(construction, need_module):
    gudhi, random = need_module("gudhi"), np.random.default_rng(0)
    for _ in range(150):
        image = random_image(random, 7)
        options = {"construction": construction, "pixels": True}
        found = on_every_path(lambda: everything(topology.cubical(image, **options)))  # noqa: B023
        name = "vertices" if construction == "vertices" else "top_dimensional_cells"
        peer = gudhi.CubicalComplex(**{name: image})
        peer.compute_persistence(2)
        for dim in range(image.ndim):
            bars, births, deaths = found[dim :: image.ndim]
            expected = sorted_bars(peer.persistence_intervals_in_dimension(dim))
            assert list(map(tuple, bars.tolist())) == expected
            assert_same_bits(image[tuple(births.T)], bars[:, 0])
            assert_same_bits(np.where(deaths[:, 0] < 0, INF, image[tuple(deaths.T)]), bars[:, 1])


@pytest.mark.parametrize("shape", [(9000,), (90, 101), (260, 301), (19, 20, 21)])
@pytest.mark.parametrize("construction", ["cells", "vertices"])
def test_images_that_threads_share(shape, construction):
    noise = uniform(shape)
    for image in (noise, ndimage.gaussian_filter(noise, 1.5), np.round(3 * noise)):
        options = {"construction": construction, "pixels": True}
        found = on_every_path(lambda: everything(topology.cubical(image, **options)))  # noqa: B023
        touching = np.ones((3,) * len(shape)) if construction == "cells" else None
        components = ndimage.label(image <= 0, touching)[1]
        assert topology.betti_numbers(found[:1], 0).tolist() == [components]


def test_superlevel_sets_keep_the_images_values():
    image = uniform((5, 6, 7))
    upper, lower = topology.cubical(image, superlevel=True), topology.cubical(-image)
    for got, mirrored in zip(upper.diagrams, lower.diagrams, strict=True):
        assert_same_bits(got, -mirrored)
    assert upper.diagrams[0][0].tolist() == [image.max(), -INF]
    assert_same_bits(upper.betti([0.3, -0.1]), lower.betti([-0.3, 0.1]))


@pytest.mark.parametrize("construction", ["cells", "vertices"])
def test_fewer_or_more_dimensions(construction):
    image = uniform((5, 6, 7))
    every = [*topology.cubical(image, construction=construction).diagrams, np.empty((0, 2))]
    for top in range(4):
        found = topology.cubical(image, top, construction=construction).diagrams
        for got, expected in zip(found, every[: top + 1], strict=True):
            assert_same_bits(got, expected)
    assert [len(bars) for bars in topology.cubical(np.empty((0, 3))).diagrams] == [0, 0]


def test_a_batch_is_its_images():
    stack = uniform((40, 9, 8), np.float32).transpose(0, 2, 1)
    for images in (stack, [RING, RING.T, *stack[:3], uniform(5)], [], stack[:0]):
        found = topology.cubical_batch(images, pixels=True)
        for barcode, image in zip(found, images, strict=True):
            alone = topology.cubical(image, pixels=True)
            for pair in zip(everything(barcode), everything(alone), strict=True):
                assert_same_bits(*pair)


@pytest.mark.parametrize(
    ("image", "options", "error", "words"),
    [
        ([1, np.nan], {}, ValueError, "pixel 1 of image 0 is nan"),
        ([-INF, 1], {}, ValueError, "or inf to leave it out"),
        ([INF, 1], {"superlevel": True}, ValueError, "or -inf to leave it out"),
        (np.zeros((2,) * 4), {}, ValueError, "1 to 3 axes"),
        (RING, {"construction": "edges"}, ValueError, "cells, vertices"),
        (uniform((99, 99)), {"memory_limit": 9999}, MemoryError, "limit"),
    ],
)
def test_refusals(image, options, error, words):
    with pytest.raises(error, match=words):
        topology.cubical(image, **options)


def test_it_says_what_ran():
    topology.cubical(RING)
    assert isobit.last_run().formula == "cubical"


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [">f4", "u1", ">i2", "?"])
def test_the_command_gives_pythons_bars(dtype, order, tmp_path):
    image = np.asarray((uniform((4, 5, 6)) * 9).astype(int), order=order).astype(dtype)
    np.save(tmp_path / "image.npy", image)
    options = "--pixels", "--superlevel", "--construction", "v"
    result = command("cubical", tmp_path / "image.npy", *options)
    found = topology.cubical(image, construction="vertices", superlevel=True, pixels=True)
    parts = zip(found.diagrams, found.birth_pixels, found.death_pixels, strict=True)
    rows = [np.c_[[dim] * len(own[0]), *own] for dim, own in enumerate(parts)]
    table = np.loadtxt(io.StringIO(result.stdout), delimiter=",", skiprows=1)
    assert table.tolist() == np.concatenate(rows).tolist()
    assert result.stdout.startswith("dim,birth,death,birth_0,") and "(4, 5, 6)" in result.stderr


def test_the_commands_files_and_errors(tmp_path):
    path, out = tmp_path / "image.npy", tmp_path / "bars.csv"
    np.save(path, [3, 1, 2, 0.5])
    command("cubical", path, "-o", out)
    assert out.read_text() == "dim,birth,death\n0,0.5,inf\n0,1,2\n"
    for image, words in (([np.nan], "is nan"), (np.zeros((1,) * 4), "4 axes"), ([1j], "complex")):
        np.save(path, image)
        assert words in command("cubical", path, "-o", out, status=1).stderr
    assert out.read_text().endswith("0,1,2\n")
    assert "cells or vertices" in command("cubical", path, "--construction", "x", status=2).stderr
