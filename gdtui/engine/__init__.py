"""Gradient descent on numpy alone. `optimizers` and `trainer` contain the algorithm."""
