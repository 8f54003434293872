"""How a server protects its port, and what it tells clients."""

import ipaddress
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from facecue_common.connection import Connection, Endpoint
from facecue_common.errors import SettingError
from facecue_server import credentials
from facecue_server.credentials import Identity

#: Interfaces that lead only to containers and virtual machines on this host.
_INWARD = ("docker", "br-", "podman", "cni", "virbr")


@dataclass(frozen=True)
class Security:
    """By default: nothing on loopback, and elsewhere TLS and a token that the server makes.

    Args:
        folder: where the credentials are kept. Naming it turns them on for loopback too.
        certificate, key: PEM files to use in place of the server's own.
        plaintext: keep the token, but do without TLS.
        advertise: the hosts, with or without ports, that go in the connection string.
    """

    folder: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    plaintext: bool = False
    advertise: Sequence[str] = ()

    def __post_init__(self) -> None:
        if bool(self.certificate) != bool(self.key):
            raise SettingError("--certificate and --key go together")
        if self.plaintext and self.certificate:
            raise SettingError("--plaintext has no use for a certificate")

    def covering(self, other: Endpoint) -> "Security":
        """For a server with another port: if that is open to other machines, both are protected."""
        if other.is_loopback:
            return self
        return replace(self, folder=self.folder or credentials.default_folder())

    def load(self, listen: Endpoint) -> tuple[str, Identity | None]:
        """The token, which may be empty, and the identity for TLS."""
        if listen.is_loopback and not (self.folder or self.certificate or self.advertise):
            return "", None
        folder = self.folder or credentials.default_folder()
        token = credentials.kept_token(folder)
        if self.certificate and self.key:
            return token, credentials.own_identity(self.certificate, self.key)
        return token, None if self.plaintext else credentials.kept_identity(folder)

    def connection(self, listen: Endpoint, token: str, identity: Identity | None) -> Connection:
        hosts = (
            identity.hosts[:1] if identity and identity.hosts else _hosts(listen, bool(identity))
        )
        endpoints = [Endpoint.parse(text, listen.port) for text in dict.fromkeys(self.advertise)]
        endpoints = endpoints or [Endpoint(host, listen.port) for host in hosts]
        if identity:
            return Connection(tuple(endpoints), True, token, identity.pin)
        return Connection(tuple(endpoints), token=token, plaintext=bool(token))


def _hosts(listen: Endpoint, verified: bool) -> list[str]:
    """This machine's name, which outlasts its addresses, and those, in case nobody knows the name.

    Without TLS, a client would trust whichever machine answered to the name, so it is left out.
    """
    if listen.host not in ("0.0.0.0", "::"):
        return [listen.host]
    addresses = [
        entry.address
        for interface, entries in sorted(psutil.net_if_addrs().items())
        for entry in entries
        if entry.family == socket.AF_INET and not interface.startswith(_INWARD)
        if not (ip := ipaddress.ip_address(entry.address)).is_loopback and not ip.is_link_local
    ]
    name = socket.gethostname()
    named = verified and name.isascii() and not name.startswith("localhost") and " " not in name
    return [name] * named + addresses or ["localhost"]
