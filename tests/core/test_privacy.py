import os
import subprocess
import sys


def test_a_network_starts_no_telemetry_which_would_leave_a_device_id_at_home(tmp_path):
    script = "from chordae.models.network import load_network; load_network('cine')"
    kept = {name: os.environ[name] for name in ("PYTHONPATH", "SYSTEMROOT") if name in os.environ}
    subprocess.run([sys.executable, "-c", script], env=kept | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
