"""Training of the `fast` profile."""
