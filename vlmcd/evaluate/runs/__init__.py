"""Asks a benchmark's questions, and keeps the answers in a folder."""
