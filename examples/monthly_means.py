"""Monthly means of a daily xarray cube, skipping NaNs."""

import numpy as np
import xarray as xr

import pygpuprim as gp


def made_up_cube(days: int, latitudes: int = 180) -> xr.DataArray:
    """Temperatures on a global grid, with 1% of them missing."""
    rng = gp.random.Generator(0)
    values = 288 + 10 * rng.standard_normal((days, latitudes, 2 * latitudes), "f4")
    values[rng.integers(0, 100, values.shape, "u1") == 0] = np.nan
    coords = {
        "time": np.datetime64("2015-01-01", "ns") + np.arange(days).astype("m8[D]"),
        "lat": np.linspace(-90, 90, latitudes),
        "lon": np.linspace(0, 360, 2 * latitudes, endpoint=False),
    }
    return xr.DataArray(values, coords, dims=list(coords))


def monthly_means(cube: xr.DataArray) -> xr.DataArray:
    months = cube.time.values.astype("M8[M]")
    report = gp.aggregate({"mean": (cube, "mean")}, by={"month": months}, skipnan=True)
    coords = {"time": report["month"].astype(cube.time.dtype), "lat": cube.lat, "lon": cube.lon}
    return xr.DataArray(report["mean"], coords, cube.dims)


if __name__ == "__main__":
    print(monthly_means(made_up_cube(365)).isel(lat=0, lon=0).to_pandas())
