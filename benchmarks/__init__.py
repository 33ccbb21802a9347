"""Timings of sigmoidlab beside its peers: `python -m benchmarks --help`."""
