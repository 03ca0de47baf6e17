"""Tiny random-weight models with the real classes and processors, saved as a user would have them."""
