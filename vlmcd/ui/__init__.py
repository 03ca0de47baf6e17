"""The page: one file for each tab, holding wiring only."""
