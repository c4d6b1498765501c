"""Agreement of results with a reference. `masks`, `points` and `agreement` work on arrays, and serve the benchmarks."""
