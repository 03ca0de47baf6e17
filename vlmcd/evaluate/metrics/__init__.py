"""Computes metrics and their confidence intervals from answers."""
