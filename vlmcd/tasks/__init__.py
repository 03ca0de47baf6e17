"""Asking and captioning: requests become groups of streams, and their steps become cases."""
