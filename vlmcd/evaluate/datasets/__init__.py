"""A reader and a scorer for each benchmark."""
