"""Studies with known truth."""

from chordae.simulate.ct import SimulatedCT, simulate_ct

__all__ = ["SimulatedCT", "simulate_ct"]
