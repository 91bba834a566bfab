"""Lloyd's k-means, with the points kept on the GPU."""

import numpy as np

import pygpuprim as gp

DEVICE = "cuda" if gp.is_available() else "cpu"
FEATURES, CLUSTERS, STEPS = 32, 16, 20


def made_up_points(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Also the first centres: two in each of half the clusters, so that there is work to do."""
    rng = gp.random.Generator(0)
    centres = rng.standard_normal((CLUSTERS, FEATURES), "f4")
    points = rng.standard_normal((count, FEATURES), "f4")
    for cluster, centre in enumerate(centres):
        points[cluster::CLUSTERS] += centre
    return points, points[: 2 * CLUSTERS : 2]


def kmeans(host_points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    points = gp.to_device(host_points, DEVICE)
    for _ in range(STEPS):
        # The squared distance, less the point's own norm, which is the same for every centre.
        distances = (centres**2).sum(1) - 2 * gp.lazy(gp.matmul(points, centres.T))
        nearest = gp.argmin(distances, axis=1)
        sums, sizes = map(gp.to_numpy, gp.group_sum(nearest, points, len(centres)))
        centres = np.divide(sums, sizes, out=centres.copy(), where=sizes > 0)
    return centres


if __name__ == "__main__":
    print("centres, first four features:", kmeans(*made_up_points(200_000))[:, :4], sep="\n")
