"""Readers of label files, one module a format."""
