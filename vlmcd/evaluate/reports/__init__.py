"""A run's report, as data and as tables, charts and sentences."""
