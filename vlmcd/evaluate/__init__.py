"""Measures methods on benchmarks."""
