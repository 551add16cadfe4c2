"""The network pane: a diagram of the units and weights, or a summary of each layer."""
