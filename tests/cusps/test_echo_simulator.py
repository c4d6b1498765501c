import numpy as np
import pytest
from scipy import ndimage

from chordae.core.atlas import COMMISSURES, HINGES
from chordae.simulate.aortic_valve import random_valve
from chordae.simulate.echo import simulate_echo


def test_labels_hold_the_volume_that_the_truth_gives_and_are_brighter_than_blood():
    echo = simulate_echo(50, 0.6, spacing=0.8)
    truth, cusps = echo.valve.truth, echo.labels > 0
    area = sum(truth[f"{name}_cusp_area"] for name in ("left", "non", "right"))
    # Their rounded rims add a little.
    assert 1 < cusps.sum() * echo.grid.voxel_volume / (area * truth["cusp_thickness"]) < 1.3
    middle = np.rint(echo.grid.to_index(echo.valve.pose(np.array([0, 0, 5.0])))).astype(int)
    assert np.median(echo.volume[cusps]) > 1.3 * ndimage.uniform_filter(echo.volume, 5)[*middle]
    assert echo.volume[0, 0, 0] == 0


def test_landmarks_lie_on_the_cusps_that_they_name():
    valve = random_valve(51, 0.7)
    for cusp in range(3):
        for name in (HINGES[cusp], COMMISSURES[cusp], COMMISSURES[cusp - 1]):
            assert np.linalg.norm(valve.sheets[cusp] - valve.points[name], axis=-1).min() < 0.01
        assert valve.points[HINGES[cusp]][2] == pytest.approx(0, abs=0.01)


def test_the_orifice_grows_with_the_opening_and_a_closed_valve_has_none():
    areas = [random_valve(52, opening).truth.get("orifice_area") for opening in (0, 0.3, 0.6, 1)]
    assert areas[0] is None
    assert areas[1] < areas[2] < areas[3]
