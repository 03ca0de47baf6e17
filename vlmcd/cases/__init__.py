"""Results as plain data, which open and render without a model."""
