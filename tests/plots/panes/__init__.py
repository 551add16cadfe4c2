"""Positions that are read from a pane by its own ticks must equal the values in the engine."""
