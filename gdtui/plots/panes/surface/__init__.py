"""Pane 5: the loss over two parameters, in three dimensions."""
