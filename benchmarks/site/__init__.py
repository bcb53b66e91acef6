"""Benchmarks of the running site, on synthetic solutions and simulated experts."""
