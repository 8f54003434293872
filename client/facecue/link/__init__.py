"""How frames reach attention and targets come back: in this process, or over gRPC."""
