"""The viewer of a loop that runs elsewhere: `gdtui watch`, and `Monitor.show`."""
