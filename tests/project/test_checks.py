"""The checks that run outside pytest can fail."""

import fake_device
import mutate_waits
import pytest


def test_removing_waits_stops_if_it_finds_too_few():
    units = fake_device.units()
    waits = mutate_waits.waits_in(units)
    assert len(waits) == mutate_waits.FEWEST_WAITS
    with pytest.raises(SystemExit, match="but the core has at least"):
        mutate_waits.waits_in([unit for unit in units if unit is not waits[0][0]])
