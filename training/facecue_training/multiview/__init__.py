"""Training of the multiview profile."""
