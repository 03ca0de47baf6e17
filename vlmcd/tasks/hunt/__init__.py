"""Finds questions about a photo that the model probably answers wrongly. `search.py` has the whole plan."""
