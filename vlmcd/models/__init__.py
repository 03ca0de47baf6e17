"""Loading and running models. Only this package knows a family's quirks."""
