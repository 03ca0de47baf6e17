"""Faster layers for a CPU. All give the results of float32, except the int8 encoder."""
