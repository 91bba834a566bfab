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


def with_ones(points: np.ndarray) -> gp.DeviceArray | np.ndarray:
    """The column of ones lets one product give |c|^2 - 2 x.c, which is least at the nearest c."""
    shape = len(points), points.shape[1] + 1
    ones = np.broadcast_to(np.float32(1), len(points))
    if not gp.is_available():
        return np.column_stack([points, ones])
    extended = gp.empty(shape, "f4")
    extended[:, :-1].copy_from(points)
    extended[:, -1].copy_from(ones)
    return extended


def kmeans(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    extended = with_ones(points)
    for _ in range(STEPS):
        with on_the_host("the weights"):
            weights = np.vstack([-2 * centres.T, (centres**2).sum(1)])
        nearest = gp.argmin(gp.matmul(extended, weights), axis=1)
        sums, _ = gp.group_sum(nearest, extended, len(centres))
        if gp.is_available():
            sums = sums.to_numpy()
        with on_the_host("dividing sums by counts"):
            sizes = sums[:, -1:]
            centres = np.divide(sums[:, :-1], sizes, out=centres.copy(), where=sizes > 0)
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
