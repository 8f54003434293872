"""Attention methods: each points at places in a frame that may hold a face."""
