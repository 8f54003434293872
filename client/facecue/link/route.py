"""From a connection string to a gRPC channel that reaches the right servers."""

import contextlib
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, as_completed, wait
from pathlib import Path
from typing import TypeVar

import grpc

from facecue_common.connection import CERTIFICATE_NAME, Connection, Endpoint, fingerprint
from facecue_common.errors import ServerError, SettingError

#: Once one host is known, how long to wait for the names of the others.
_OTHER_NAMES_SECONDS = 0.5
_OPTIONS = {
    "grpc.lb_policy_name": "round_robin",
    "grpc.use_local_subchannel_pool": 1,
    # A web proxy named in the environment must not be handed plaintext meant for this machine.
    "grpc.enable_http_proxy": 0,
    # For retries, gRPC would keep its own copy of what is sent.
    "grpc.enable_retries": 0,
    # Together these find a dead link within 8 s.
    "grpc.keepalive_time_ms": 2000,
    "grpc.keepalive_timeout_ms": 6000,
    "grpc.http2.ping_timeout_ms": 6000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # Despite its name, the time that one attempt to connect may take.
    "grpc.min_reconnect_backoff_ms": 5000,
}

Found = TypeVar("Found")


class NoRouteError(ServerError):
    """No server could be found just now."""


class WrongIdentityError(NoRouteError):
    """What answered is not the server that the connection string names."""


class Route:
    """Names are looked up here, by the system, which unlike gRPC knows `.local` names and lists."""

    def __init__(self, connection: Connection, authority: Path | None = None) -> None:
        self._connection = connection
        self._roots = _authorities(authority) if authority and not connection.pin else None
        self._lock = threading.Lock()
        self._lookups: dict[Endpoint, Future[list[Endpoint]]] = {}
        self._known: dict[Endpoint, list[Endpoint]] = {}
        self._channels: dict[tuple[Endpoint, ...], grpc.Channel] = {}
        self._stale = True
        self.addresses: tuple[Endpoint, ...] = ()

    @property
    def is_local(self) -> bool:
        return all(address.is_loopback for address in self.addresses)

    def channel(self, deadline: float) -> grpc.Channel:
        with self._lock:
            if self._stale:
                self.addresses = self._look_up(deadline)
            if self.addresses not in self._channels:
                self._channels[self.addresses] = self._open(deadline)
            self._stale = False
            return self._channels[self.addresses]

    def doubt(self) -> None:
        """The server may have moved: look its name up again next time."""
        self._stale = True

    def close(self) -> None:
        for channel in list(self._channels.values()):
            channel.close()

    def _look_up(self, deadline: float) -> tuple[Endpoint, ...]:
        self._note_lookups()
        for endpoint in self._connection.endpoints:
            if endpoint not in self._lookups:
                self._lookups[endpoint] = _in_background(_resolve, endpoint)
        if not self._known:
            with contextlib.suppress(TimeoutError):
                done = as_completed(self._lookups.values(), deadline - time.monotonic())
                any(not lookup.exception() for lookup in done)
        wait(self._lookups.values(), _OTHER_NAMES_SECONDS)
        self._note_lookups()
        if not self._known:
            raise NoRouteError("its name is not known")
        return tuple(sorted({address for found in self._known.values() for address in found}))

    def _note_lookups(self) -> None:
        for endpoint, lookup in list(self._lookups.items()):
            if lookup.done() and not self._lookups.pop(endpoint).exception():
                self._known[endpoint] = lookup.result()

    def _open(self, deadline: float) -> grpc.Channel:
        connection, options = self._connection, list[tuple[str, object]](_OPTIONS.items())
        if not connection.tls:
            if not (connection.plaintext or self.is_local):
                raise ServerError(
                    f"the token is missing, and so is the server's identity: {connection.name} is "
                    "not on loopback, so give the connection string that `facecue serve` shows"
                )
            return grpc.insecure_channel(_target(self.addresses), options)
        if connection.pin and not self._roots:
            self._roots = _pinned_certificate(self.addresses, connection.pin, deadline)
        name = CERTIFICATE_NAME if connection.pin else connection.endpoints[0].host
        options.append(("grpc.ssl_target_name_override", name))
        credentials = grpc.ssl_channel_credentials(self._roots or _system_authorities())
        return grpc.secure_channel(_target(self.addresses), credentials, options)


def _in_background(work: Callable[..., Found], *arguments: object) -> Future[Found]:
    """Unlike an executor's, this thread does not hold up the program's exit."""
    future: Future[Found] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="facecue-route", daemon=True).start()
    return future


def _resolve(endpoint: Endpoint) -> list[Endpoint]:
    found = socket.getaddrinfo(*endpoint, type=socket.SOCK_STREAM)
    # A listener's "everywhere", given to a client, means this machine.
    here = {"0.0.0.0": "127.0.0.1", "::": "::1"}
    hosts = (Endpoint.of(entry[4]).host for entry in found)
    return [Endpoint(here.get(host, host), endpoint.port) for host in hosts]


def _target(addresses: tuple[Endpoint, ...]) -> str:
    if all(":" not in host for host, _ in addresses):
        return "ipv4:" + ",".join(map(str, addresses))
    mapped = (f"[{host if ':' in host else '::ffff:' + host}]:{port}" for host, port in addresses)
    # A target is a URI, in which the sign before a scope must be escaped.
    return "ipv6:" + ",".join(mapped).replace("%", "%25")


def _pinned_certificate(addresses: Iterable[Endpoint], pin: str, deadline: float) -> bytes:
    """gRPC can't check a fingerprint, so fetch the certificate that has it, to trust alone."""
    seconds = max(deadline - time.monotonic(), 0.1)
    fetches = [_in_background(_certificate_at, address, seconds) for address in addresses]
    failure = NoRouteError("no answer")
    with contextlib.suppress(TimeoutError):
        for fetch in as_completed(fetches, seconds):
            error = fetch.exception()
            if not error and fingerprint(fetch.result()) == pin:
                return ssl.DER_cert_to_PEM_cert(fetch.result()).encode()
            if not error:
                failure = WrongIdentityError("its certificate is not the one that is pinned")
            elif not isinstance(failure, WrongIdentityError):
                cause = "it does not speak TLS" if isinstance(error, ssl.SSLError) else None
                failure = NoRouteError(cause or getattr(error, "strerror", None) or "no answer")
    raise failure


def _certificate_at(address: Endpoint, seconds: float) -> bytes:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    with socket.create_connection(address, seconds) as raw, context.wrap_socket(raw) as tls:
        return tls.getpeercert(binary_form=True) or b""


def _authorities(path: Path) -> bytes:
    try:
        ssl.create_default_context(cafile=path)
        return path.read_bytes()
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingError(f"can't read the authorities in {path}: {cause}") from error


def _system_authorities() -> bytes | None:
    """None, where Python finds none, leaves it to the public ones that come with gRPC."""
    trusted = ssl.create_default_context().get_ca_certs(binary_form=True)
    return "".join(map(ssl.DER_cert_to_PEM_cert, trusted)).encode() or None
