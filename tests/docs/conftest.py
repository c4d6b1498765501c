from functools import cache

import pytest

from chordae.api import atlases
from chordae.simulate.echo import simulate_echo


@pytest.fixture
def few_atlases(monkeypatch):
    """Stands in for the default set, which takes seconds to make and is kept in the user's cache."""
    monkeypatch.setattr(atlases, "default_atlases", _open_valves)


@cache
def _open_valves():
    return [simulate_echo(60 + n, opening).atlas(f"valve-{n}") for n, opening in enumerate((0.65, 0.8, 0.95))]
