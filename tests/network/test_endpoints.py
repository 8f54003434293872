import socket

import pytest

from facecue_common.connection import Endpoint


@pytest.mark.parametrize("text", ["127.0.0.1:7", "[::1]:7", "[fe80::1%1]:7"])
def test_an_address_comes_back_from_a_socket_with_its_scope(text):
    found = socket.getaddrinfo(*Endpoint.parse(text), flags=socket.AI_NUMERICHOST)
    assert str(Endpoint.of(found[0][4])) == text
