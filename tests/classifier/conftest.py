import pytest

from chordae.classifier import fitting


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setitem(fitting.GRID, "n_estimators", (6, 12))
