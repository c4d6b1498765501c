import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from benchmarks.tables import DATA


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of real reference scans. Tests that need it are skipped where it is absent."""
    if not DATA.is_dir():
        pytest.skip(f"no reference scans at {DATA}")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps the notes of where studies are, and the simulated atlases, out of the user's own folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHORDAE_STATE", str(tmp_path_factory.mktemp("state")))
        patch.setenv("CHORDAE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_sessionstart() -> None:
    # A run in the background ignores these signals, and so would the commands that tests send them to.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
