import itertools

import pytest


@pytest.fixture
def hdf5(tmp_path):
    """Makes datasets in a file of its own."""
    names = map(str, itertools.count())
    with pytest.importorskip("h5py").File(tmp_path / "data.h5", "w") as file:
        yield lambda data, **options: file.create_dataset(next(names), data=data, **options)
