"""The sections. Each is a generator that takes `BenchmarkInputs`, and yields a table header and then its rows."""
