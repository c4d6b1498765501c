"""Accuracy and speed. Run each as `python -m benchmarks.NAME`; it rewrites its table in docs/figures.md."""
