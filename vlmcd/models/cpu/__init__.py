"""Faster stand-ins for a model's parts on a CPU. All give float32's numbers, except the int8 encoder."""
