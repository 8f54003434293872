"""Hiding faces in pictures and video."""
