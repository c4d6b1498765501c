import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import ellipe

from chordae.measure.motion import excursion, strain
from chordae.measure.rings import d_shape, hinge_angle, ring_size, saddle_height

ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)
TURN = Rotation.from_rotvec([0.4, -1.0, 2.0]).as_matrix()


def ellipse(a, b, saddle=0.0, angles=ANGLES):
    return np.column_stack([a * np.cos(angles), b * np.sin(angles), saddle / 2 * np.cos(2 * angles)])


@pytest.mark.parametrize("ripple", [0, 0.3])
def test_an_ellipse_is_sized_in_any_pose_and_ripples_do_not_lengthen_it(ripple):
    ring = ellipse(14, 11) * (1 + ripple / 12 * np.cos(30 * ANGLES))[:, None]
    size = ring_size(ring @ TURN + 50)
    assert size.area == pytest.approx(np.pi * 14 * 11, rel=0.003)
    assert size.perimeter == pytest.approx(4 * 14 * ellipe(1 - (11 / 14) ** 2), rel=0.003)
    assert (size.min_diameter, size.max_diameter) == pytest.approx((22, 28), abs=0.1)
    assert size.area_diameter == pytest.approx(2 * np.sqrt(14 * 11), abs=0.05)


def test_the_d_is_closed_by_a_straight_line_between_the_trigones():
    gap = np.radians(50)
    d = d_shape(ellipse(18, 18, angles=np.linspace(gap, 2 * np.pi - gap, 90)) @ TURN)
    assert d.area == pytest.approx(18**2 * (np.pi - gap + np.sin(2 * gap) / 2), rel=0.002)
    assert d.trigone_distance == pytest.approx(36 * np.sin(gap))
    assert d.perimeter == pytest.approx(36 * (np.pi - gap) + d.trigone_distance, rel=0.002)
    assert (d.septal_lateral, d.intercommissural) == pytest.approx((18 * (1 + np.cos(gap)), 36), abs=0.05)


def test_saddle_height_and_the_angle_between_rings():
    assert saddle_height(ellipse(18, 15, saddle=6) @ TURN) == pytest.approx(6)
    tilted = ellipse(12, 12) @ Rotation.from_rotvec([0, 50, 0], degrees=True).as_matrix().T + [25, 0, -8]
    assert hinge_angle(ellipse(18, 15), tilted, np.array([0, 0, -80])) == pytest.approx(130)


def test_sideways_rocking_is_not_excursion():
    rings = np.array([ellipse(18, 15) + np.array([6 * n, 0, -depth]) for n, depth in enumerate([2, 0, 12, 5])])
    assert excursion(rings @ TURN, np.array([0, 0, -80]) @ TURN) == pytest.approx([2, 0, 12, 5])
    assert strain(np.array([95, 100, 80.0])) == pytest.approx([-5, 0, -20])
