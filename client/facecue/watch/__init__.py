"""Always-on cameras: a config file, the events that it asks for, and their delivery."""
