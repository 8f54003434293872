"""The connection string: where the servers are, the token, and which certificate they must show."""

import base64
import hashlib
import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from facecue_common.errors import SettingError

DEFAULT_PORT = 50000
DEFAULT_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"
#: The name in every certificate that a server makes, so that none depends on an address.
CERTIFICATE_NAME = "facecue"
TOKEN = r"[\w.~+=-]+"

_ENDPOINT = re.compile(r"(?:\[([\w:.%-]+)\]|([\w.-]+))(?::(\d{1,5}))?", re.ASCII)
_STRING = re.compile(
    rf"facecue(?P<plaintext>\+plaintext)?://(?:(?P<token>{TOKEN})?@)?"
    r"(?P<endpoints>[^/@]+)(?:/(?P<pin>[\w-]{43})?)?",
    re.ASCII,
)


class Endpoint(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, port: int = DEFAULT_PORT) -> "Endpoint":
        match = _ENDPOINT.fullmatch(text)
        if not match or int(match[3] or port) > 65535:
            raise SettingError(f"{text!r} is not HOST:PORT; an IPv6 host goes in brackets")
        return cls(match[1] or match[2], int(match[3] or port))

    @classmethod
    def of(cls, address: tuple[Any, ...]) -> "Endpoint":
        """From a socket's address, which keeps an IPv6 host's scope in a field of its own."""
        host, port, *rest = address
        return cls(f"{host}%{rest[1]}" if rest and rest[1] and "%" not in host else host, port)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Connection:
    """All that a client needs to know of a server, or of several with the same credentials."""

    endpoints: tuple[Endpoint, ...]
    tls: bool = False
    token: str = field(default="", repr=False)
    #: The certificate's fingerprint. Without one, an authority must vouch for the first host.
    pin: str = ""
    #: Whether plaintext may leave this machine.
    plaintext: bool = False

    @classmethod
    def parse(cls, text: str) -> "Connection":
        """Read a connection string, `@FILE`, or bare addresses. No error repeats a token."""
        if text.startswith("@"):
            text = _read(Path(text[1:]).expanduser())
        text = text.strip()
        try:
            if match := _STRING.fullmatch(text):
                plaintext, pin = bool(match["plaintext"]), match["pin"] or ""
                if not (plaintext and pin):
                    endpoints = _endpoints(match["endpoints"])
                    return cls(endpoints, not plaintext, match["token"] or "", pin, plaintext)
            return cls(_endpoints(text))
        except SettingError:
            raise SettingError(
                "the server's address is neither HOST:PORT nor a whole connection string, "
                "facecue://TOKEN@HOST:PORT/FINGERPRINT: copy all that `facecue serve` shows"
            ) from None

    @property
    def name(self) -> str:
        """The addresses alone, for messages."""
        return ",".join(map(str, self.endpoints))

    @property
    def metadata(self) -> list[tuple[str, str]]:
        """What goes with each call."""
        return [("authorization", f"Bearer {self.token}")] if self.token else []

    def reveal(self) -> str:
        """The connection string, token included."""
        if not (self.tls or self.plaintext):
            return self.name
        scheme = "facecue" if self.tls else "facecue+plaintext"
        token, pin = self.token and f"{self.token}@", self.pin and f"/{self.pin}"
        return f"{scheme}://{token}{self.name}{pin}"


def fingerprint(certificate: bytes) -> str:
    """The SHA-256 of a certificate in DER form, in URL-safe base 64."""
    return base64.urlsafe_b64encode(hashlib.sha256(certificate).digest()).decode().rstrip("=")


def _endpoints(text: str) -> tuple[Endpoint, ...]:
    return tuple(Endpoint.parse(part.strip()) for part in text.split(","))


def _read(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise SettingError(
            f"can't read the connection string in {path}: {error.strerror}"
        ) from error
    # Windows PowerShell redirects output as UTF-16.
    return content.decode("utf-16" if content[:2] == b"\xff\xfe" else "utf-8-sig", "replace")
