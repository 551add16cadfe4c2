"""`gdtui.Monitor`: records the parameters of a training loop, and checks its steps."""
