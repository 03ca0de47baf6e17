"""Generates texts with a loaded model and records their steps. Asking, captioning and explaining use it."""
