"""Video and cameras."""
