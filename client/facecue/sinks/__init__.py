"""What a run does with its results: printing, saving and sending them."""
