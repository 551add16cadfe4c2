"""Fully connected networks. Softmax regression is one with no hidden layer."""
