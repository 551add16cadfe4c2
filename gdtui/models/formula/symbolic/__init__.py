"""Builds, differentiates and prints sympy expressions."""
