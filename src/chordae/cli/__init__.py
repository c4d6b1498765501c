"""The `chordae` command: parses, calls the API and shows what came of it."""

import atexit
import gc
import io
import signal
import sys

from chordae.cli.commands import app
from chordae.core.errors import Refusal


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # Ending through an exception lets a result that is being written be undone, as it is after Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Spares the last search for garbage, which takes a tenth of a short run once numba is loaded.
    atexit.register(gc.freeze)
    try:
        app(prog_name="chordae")
    except Refusal as refusal:
        printable = "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in str(refusal))
        print(f"chordae: {printable}", file=sys.stderr)
        sys.exit(2)
