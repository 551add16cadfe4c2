"""Pane 4: the loss over two parameters, or a table of all parameters."""
