"""Finds the circle that the commonest high-contrast patches of photographs lie on.

After Carlsson, Ishkhanov, de Silva and Zomorodian, "On the local behavior of spaces of natural
images" (2008). The photographs come with scikit-learn: they are by danielbuechele and vultilion,
under CC BY 2.0. It writes patches.png and patches.html.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_images

from isobit import topology

# Every third 3 x 3 patch, in log brightness, as a point with nine coordinates.
images = [np.log1p(image.mean(axis=2)) for image in load_sample_images().images]
windows = [np.lib.stride_tricks.sliding_window_view(image, (3, 3))[::3, ::3] for image in images]
patches = np.concatenate([window.reshape(-1, 9) for window in windows]).astype(np.float32)

# Keep the fifth with the most contrast, and put them on the unit sphere.
patches -= patches.mean(axis=1, keepdims=True)
contrast = np.linalg.norm(patches, axis=1)
strong = contrast > np.quantile(contrast, 0.8)
patches = patches[strong] / contrast[strong, None]

# Keep the densest of those: the ones with the most neighbours.
neighbours = np.bincount(topology.edges(patches, 0.5).pairs.ravel(), minlength=len(patches))
cloud = patches[np.sort(np.argsort(-neighbours, kind="stable")[:1500])][::2]

print(topology.diagnose(cloud))
barcode = topology.rips(cloud)
lives = np.sort(np.diff(barcode.diagrams[1]).ravel())
print(f"The two longest loops live for {lives[-1]:.3f} and {lives[-2]:.3f}")

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
flat = cloud @ np.linalg.svd(cloud, full_matrices=False)[2][:2].T
left.scatter(*flat.T, s=5, color="0.4")
for angle in np.arange(12) * np.pi / 6:
    x, y = 1.3 * np.cos(angle), 1.3 * np.sin(angle)
    patch = cloud[np.argmax(flat @ (x, y))].reshape(3, 3)
    left.imshow(
        patch, cmap="gray", vmin=-0.8, vmax=0.8, extent=(x - 0.14, x + 0.14, y - 0.14, y + 0.14)
    )
left.set(title="Patches, on two principal axes", xlim=(-1.5, 1.5), ylim=(-1.5, 1.5))
left.set_axis_off()
topology.plot_diagram(barcode, middle).set_title("Diagram")
topology.plot_barcode(barcode, right, max_bars=20).set_title("Barcode")
figure.savefig("patches.png", dpi=90)
topology.dashboard(barcode, "patches.html", title="Patches of photographs", points=cloud)
