"""Reads what a model wrote: the objects that it names, and whether it is right."""
