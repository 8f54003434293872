"""The live view: a page on loopback that shows the sources as they are detected."""
