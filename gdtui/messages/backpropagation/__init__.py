"""Backpropagation for one parameter of a network, with numbers that a calculator can check."""
