"""Pane 1: the data and the model's predictions."""
