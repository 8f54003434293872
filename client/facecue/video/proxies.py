"""Keep cameras on the local network, and their passwords, away from a web proxy."""

import ipaddress
import os
import socket
from urllib.parse import urlsplit

_LOCAL_ENDINGS = (".local", ".localhost", ".localdomain", ".lan", ".home.arpa", ".internal")


def proxy_options(url: str) -> dict[str, str]:
    """FFmpeg's options for a URL. Without them it hands every request to `http_proxy`."""
    if not os.environ.get("http_proxy"):
        return {}
    try:
        parts = urlsplit(url)
    except ValueError:
        return {"http_proxy": "none"}
    if not is_local(host := parts.hostname or ""):
        return {}
    # FFmpeg passes no option on to the TLS under other protocols, which reads only this variable.
    exempt = os.environ.get("no_proxy", "").split(",")
    if not parts.scheme.startswith("http") and host not in exempt:
        os.environ["no_proxy"] = ",".join(filter(None, [*exempt, host]))
    # A proxy that does not start with http:// is not used.
    return {"http_proxy": "none"}


def is_local(host: str) -> bool:
    """Whether a host is on this machine or on a private network."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        name = host.lower().rstrip(".")
    if "." not in name or name.endswith(_LOCAL_ENDINGS):
        return True
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        # Behind some proxies, only the proxy can look up public names.
        return False
    return any(not ipaddress.ip_address(entry[4][0]).is_global for entry in found)
