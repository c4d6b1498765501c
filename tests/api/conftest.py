import pytest

from tests.api import stand_in


@pytest.fixture
def pipelines(monkeypatch):
    return stand_in.install(monkeypatch)
