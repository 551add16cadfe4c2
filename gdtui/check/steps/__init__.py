"""Checks each recorded step of a loop on its own."""
