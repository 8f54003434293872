"""Whole runs over files, folders and streams: what `facecue detect` does."""
