"""Benchmarks. Run one with `python -m bench.NAME`; docs/benchmarks.md has the results."""
