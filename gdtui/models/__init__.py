"""Objectives: linear models under any loss and regularizer, the parabola, and typed formulas."""
