"""Measures of captions that need another model: retrieval, CAPTURE, ALOHa and coherence."""
