"""The `facecue` command: one file a subcommand, and no logic."""
