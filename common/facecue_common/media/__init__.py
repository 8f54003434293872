"""Decoding and encoding pictures and video, for client and server alike."""
