"""Many studies to one table. docs/cohort.md describes the command and its files."""

from chordae.cohorts.run import Cohort, cohort

__all__ = ["Cohort", "cohort"]
