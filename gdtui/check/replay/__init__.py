"""The search for a loop, with or without known bugs, whose replay reproduces a training log."""
