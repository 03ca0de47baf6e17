"""From answers to figures and their intervals."""
