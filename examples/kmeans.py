"""Lloyd's k-means with the points kept on the GPU, timed beside scikit-learn."""

import argparse

import numpy as np
from sklearn.cluster import KMeans
from stopwatch import compare, on_the_host

import pygpuprim as gp

FEATURES, CLUSTERS, STEPS = 32, 16, 20


def made_up_points(count: int) -> np.ndarray:
    random = gp.random.Generator(0)
    centres = random.standard_normal((CLUSTERS, FEATURES), "f4")
    points = random.standard_normal((count, FEATURES), "f4")
    for cluster, centre in enumerate(centres):
        points[cluster::CLUSTERS] += centre
    return points


def kmeans(host_points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    points = gp.to_device(host_points, "cuda" if gp.is_available() else "cpu")
    for _ in range(STEPS):
        # The squared distance, less the point's own |x|^2, which is the same for every centre.
        distances = (centres**2).sum(1) - 2 * gp.lazy(gp.matmul(points, centres.T))
        nearest = gp.argmin(distances, axis=1)
        sums, sizes = map(gp.to_numpy, gp.group_sum(nearest, points, len(centres)))
        with on_the_host("dividing sums by counts"):
            centres = np.divide(sums, sizes, out=centres.copy(), where=sizes > 0)
    return centres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=8 * 10**6)
    points = made_up_points(parser.parse_args().points)
    start = points[: 2 * CLUSTERS : 2]  # two in each of half the clusters, so there is work to do
    model = KMeans(CLUSTERS, init=start, n_init=1, max_iter=STEPS, tol=0)
    ours, _ = compare(lambda: kmeans(points, start), "scikit-learn", lambda: model.fit(points))
    gap = np.abs(ours - model.cluster_centers_).max()
    if not gap < 0.02:  # a point on a border may round to either side
        raise SystemExit(f"the centres are up to {gap} from scikit-learn's")
    print(f"after {model.n_iter_} steps the centres agree with scikit-learn's to {gap:.1g}")


if __name__ == "__main__":
    main()
