"""`python -m chordae`."""

from chordae.cli import main

main()
