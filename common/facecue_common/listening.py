"""Open a port, and say in plain words why that failed."""

import os
import socket

from facecue_common.connection import DEFAULT_PORT, Endpoint


def endpoint_to_serve(text: str, port: int = DEFAULT_PORT) -> Endpoint:
    """Read `[HOST:]PORT`. A port alone is on loopback."""
    return Endpoint.parse(f"127.0.0.1:{text}" if text.isdigit() else text, port)


def listen_on(endpoint: Endpoint) -> socket.socket:
    """A listening socket. Of the addresses behind a name, IPv4 comes first."""
    found = socket.getaddrinfo(*endpoint, type=socket.SOCK_STREAM)
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return socket.create_server(address, family=family, backlog=socket.SOMAXCONN)


def cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno and not isinstance(error, socket.gaierror):
        return os.strerror(error.errno).lower()
    return str(error)
