"""What the server and the client share: frames, targets, the pyramid, model files, the wire."""
