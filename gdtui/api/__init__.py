"""The Python API, and the pipeline that it shares with the command line."""
