"""Tests of the training log parser."""
