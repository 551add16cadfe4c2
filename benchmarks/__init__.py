"""Performance benchmarks. Run `python -m benchmarks [SECTION ...]`."""
