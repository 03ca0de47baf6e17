"""The methods, as small tensor functions and one loop. Nothing here knows a particular model."""
