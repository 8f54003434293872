"""Hiding faces: a search makes a plan, a person may correct it, and a copy is rendered from it."""
