"""Training of `fast` and `accurate`, the profiles that describe windows with networks."""
