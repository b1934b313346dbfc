"""Benchmarks: a pytest-benchmark suite for regressions, and commands that measure fastvec beside its peers."""
