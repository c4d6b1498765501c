import numpy as np
import pytest

from chordae.core.labels import Label
from chordae.models.heart import load_heart_model


def test_the_label_map_lies_on_the_mean_points() -> None:
    model = load_heart_model()
    for name, label in (("la_centre", Label.LA), ("aorta_centre", Label.AORTA), ("rv_centre", Label.RV)):
        index = model.grid.to_index(model.mean[model.parts[name]][0]).round().astype(int)
        assert model.labels[tuple(index)] == label
    surface = model.grid.to_index(model.mean[model.parts["lv_endo"]]).round().astype(int)
    assert np.abs(model.distances["lv"][tuple(surface.T)]).mean() < 1


def test_the_faces_point_outward_and_enclose_the_cavity() -> None:
    model = load_heart_model()
    between_valves = np.vstack([model.mean[model.parts[name]] for name in ("mitral_ring", "aortic_ring")]).mean(axis=0)
    enclosed = np.linalg.det(model.mean[model.faces] - between_valves).sum() / 6
    assert enclosed == pytest.approx(np.sum(model.labels == Label.LV) * model.grid.voxel_volume, rel=0.05)


def test_the_modes_are_orthogonal_sorted_and_free_of_shift() -> None:
    modes = load_heart_model().modes
    products = np.einsum("anx,bnx->ab", modes, modes)
    assert (np.diff(products.diagonal()) < 0).all()
    np.testing.assert_allclose(products, np.diag(products.diagonal()), atol=0.01)
    np.testing.assert_allclose(modes.mean(axis=1), 0, atol=1e-4)
