from pathlib import Path

import pytest

from benchmarks.tables import DATA


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of real reference scans. Tests that need it are skipped where it is absent."""
    if not DATA.is_dir():
        pytest.skip(f"no reference scans at {DATA}")
    return DATA
