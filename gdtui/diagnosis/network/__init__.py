"""Judges a network from its recorded losses, gradients and activations."""
