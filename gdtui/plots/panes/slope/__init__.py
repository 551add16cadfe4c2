"""Pane 3: the loss along one parameter."""
