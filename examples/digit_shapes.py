"""Tells handwritten digits apart by their topology alone.

The 1,797 images of 8 x 8 pixels come with scikit-learn: they are by Alpaydin and Kaynak, from the
UCI repository. Holes alone cannot tell a 6 from a 9, so the ink is swept from eight directions.
It writes digit_shapes.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from isobit import topology

digits = load_digits()
down, right = np.mgrid[:8, :8] - 3.5


def sweep(images: np.ndarray, y: int, x: int) -> np.ndarray:
    """Ink enters by its height in the direction (y, x), and the paper after all of it."""
    return np.where(images > 6, y * down + x * right, 8)


features = make_union(
    *(
        make_pipeline(
            FunctionTransformer(sweep, kw_args={"y": y, "x": x}),
            topology.CubicalDiagrams(),
            topology.BettiCurve(resolution=12),
        )
        for y in (-1, 0, 1)
        for x in (-1, 0, 1)
        if x or y
    )
)
train, test, known, wanted = train_test_split(digits.images, digits.target, random_state=0)
model = make_pipeline(features, SVC(C=10)).fit(train, known)
print(f"Accuracy: {model.score(test, wanted):.3f} on {len(test)} unseen images")

figure, (left, middle, last) = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
left.imshow(np.hstack(digits.images[[16, 9]]), cmap="gray_r")
left.set_title("A 6 and a 9")
left.set_axis_off()
six, nine = (topology.cubical(sweep(digits.images[k], 1, 0)).diagrams[1] for k in (16, 9))
topology.plot_matching(six, nine, ax=middle, labels=("6", "9"))
middle.set_title(f"Their holes, from the top: {middle.get_title()}")

ones = digits.data[digits.target == 1]
lens = np.linalg.svd(ones - ones.mean(axis=0), full_matrices=False)[0][:, :2]
graph = topology.mapper_graph(ones, lens, intervals=5, overlap=0.4)
topology.plot_mapper(graph, ones.sum(axis=1), last, label="ink").set_title("Mapper graph of the 1s")
figure.savefig("digit_shapes.png", dpi=90)
