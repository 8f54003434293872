"""A server's key, certificate and token: made once, and kept for their owner alone."""

import contextlib
import datetime
import logging
import os
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from facecue_common.atomic import atomically
from facecue_common.connection import CERTIFICATE_NAME, TOKEN, fingerprint
from facecue_common.errors import ServerError

_SHORTEST_TOKEN = 16

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Identity:
    """A private key and its certificate chain, in PEM form."""

    key: bytes = field(repr=False)
    chain: bytes
    #: For a certificate that the server made: what clients know it by.
    pin: str
    #: For any other: the hosts that it is good for.
    hosts: list[str]
    #: Where the chain and the key are kept, since Python's `ssl` reads them only from files.
    files: tuple[Path, Path]


def default_folder() -> Path:
    """The system's place for settings, unless credentials are already where Linux has them."""
    from platformdirs import user_config_path
    from platformdirs.unix import Unix

    as_on_linux = Unix("facecue").user_config_path
    if (as_on_linux / "token").exists():
        return as_on_linux
    return user_config_path("facecue", appauthor=False, roaming=True)


def kept_token(folder: Path) -> str:
    path = folder / "token"
    token = _kept(path, lambda: secrets.token_hex(16).encode()).decode(errors="replace").strip()
    if len(token) < _SHORTEST_TOKEN or not re.fullmatch(TOKEN, token, re.ASCII):
        raise ServerError(
            f"{path} must hold {_SHORTEST_TOKEN} or more letters, digits and ._~+=-; "
            "delete it to have a new token made"
        )
    return token


def kept_identity(folder: Path) -> Identity:
    key_file, certificate_file = folder / "key.pem", folder / "certificate.pem"
    try:
        key = _kept(key_file, _new_key)
        chain = _kept(certificate_file, lambda: _self_signed(key))
        certificate = _matching(key, chain)
    except (ValueError, TypeError) as error:
        raise ServerError(
            f"{key_file} and {certificate_file.name} are damaged or don't match: restore them, or "
            "delete both and give clients the new connection string"
        ) from error
    pin = fingerprint(certificate.public_bytes(serialization.Encoding.DER))
    return Identity(key, chain, pin, [], (certificate_file, key_file))


def own_identity(certificate_file: Path, key_file: Path) -> Identity:
    """A certificate that the user brings. It is not pinned, so that it can be renewed."""
    key, chain = key_file.read_bytes(), certificate_file.read_bytes()
    try:
        certificate = _matching(key, chain)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except TypeError as error:
        raise ServerError(f"{key_file} has a passphrase, which a server can't ask for") from error
    except x509.ExtensionNotFound as error:
        raise ServerError(f"{certificate_file} has no subject alternative name") from error
    except ValueError as error:
        raise ServerError(
            f"{certificate_file} and {key_file} are not a PEM certificate and its key"
        ) from error
    if (end := certificate.not_valid_after_utc) < datetime.datetime.now(datetime.UTC):
        raise ServerError(f"{certificate_file} expired on {end:%Y-%m-%d}")
    hosts = [*names.get_values_for_type(x509.DNSName), *names.get_values_for_type(x509.IPAddress)]
    whole_names = [str(host) for host in hosts if "*" not in str(host)]
    return Identity(key, chain, "", whole_names, (certificate_file, key_file))


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with atomically(path) as draft:
        _create(draft, text.encode())


def _kept(path: Path, make: Callable[[], bytes]) -> bytes:
    """A file's content, made if there is none. Servers that start together end up with the same."""
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with atomically(path) as draft:
            _create(draft, make())
            # Unlike the renaming that follows, a link does not replace what another has made.
            with contextlib.suppress(FileExistsError):
                os.link(draft, path)
            draft.unlink()
            os.link(path, draft)
    elif os.name == "posix" and path.stat().st_mode & 0o077:
        try:
            path.chmod(0o600)
        except OSError:
            _log.warning("others can read %s, and its permissions can't be changed", path)
    return path.read_bytes()


def _create(path: Path, content: bytes) -> None:
    """A new file, which only its owner has ever been able to read."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _new_key() -> bytes:
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _self_signed(key_pem: bytes) -> bytes:
    key = serialization.load_pem_private_key(key_pem, None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise TypeError("not a key that this server made")
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, CERTIFICATE_NAME)])
    # Valid at any date, since small boards often start with a wrong clock.
    dates = datetime.datetime(1970, 1, 1), datetime.datetime(9999, 12, 31)
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *dates)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(CERTIFICATE_NAME)]), False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def _matching(key: bytes, chain: bytes) -> x509.Certificate:
    certificate = x509.load_pem_x509_certificates(chain)[0]
    if certificate.public_key() != serialization.load_pem_private_key(key, None).public_key():
        raise ValueError("the key is another certificate's")
    return certificate
