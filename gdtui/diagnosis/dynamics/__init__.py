"""Tests for each long-term behavior of a run: convergence, divergence and a noise floor."""
