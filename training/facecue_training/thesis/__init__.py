"""Training of the thesis profile (Jones, table 5.4)."""
