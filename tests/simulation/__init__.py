"""Tests of runs, the simulation and playback."""
