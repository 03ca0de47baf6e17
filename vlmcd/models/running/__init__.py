"""Runs a loaded model: encoding views, prefilling prompts, caches and CUDA graphs."""
