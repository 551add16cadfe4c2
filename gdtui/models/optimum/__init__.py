"""Exact minima of convex fits whose Hessian jumps: MAE, Huber loss and the L1 penalty."""
