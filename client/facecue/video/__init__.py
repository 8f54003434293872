"""Opening video files and live sources."""
