"""The attention methods, and the gRPC service that offers them."""
