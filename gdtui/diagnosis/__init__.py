"""Analysis of a run: its forecast, its verdict, a fix, and a default learning rate."""
