"""`gdtui check`: infer what a training loop computes from the numbers that it prints."""
