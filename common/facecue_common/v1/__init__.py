"""Stubs generated from proto/facecue/v1 by proto/generate.py."""
