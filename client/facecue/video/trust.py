"""Which certificates a stream's TLS accepts, and why it has refused one."""

import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from facecue_common.errors import SettingError

_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}


def check_certificate(path: Path) -> None:
    try:
        ssl.create_default_context(cafile=path)
    except ssl.SSLError:
        raise SettingError(f"{path} holds no certificate in PEM form") from None
    except OSError as error:
        raise SettingError(f"can't read {path}: {error.strerror}") from None


def trust_options(url: str, certificate: Path | None, timeout: float) -> dict[str, str]:
    """FFmpeg's options for a URL. Left alone, it looks for authorities where only Red Hat has them.

    A `certificate` file takes the place of the system's authorities.
    """
    if not certificate:
        authorities = ssl.get_default_verify_paths().cafile
        return {"ca_file": authorities} if authorities else {}
    options = {"ca_file": str(certificate)}
    # A camera's own certificate seldom holds the address that the camera was later given.
    if name := _name_if_pinned(url, certificate, timeout):
        options["verifyhost"] = name
    return options


def distrust(url: str, certificate: Path | None, timeout: float) -> str | None:
    """What is wrong with the host's certificate, if anything. FFmpeg says only "I/O error"."""
    try:
        _certificate_of(url, ssl.create_default_context(cafile=certificate), timeout)
    except ssl.SSLCertVerificationError as error:
        if _name_if_pinned(url, certificate, timeout) and "expired" not in error.verify_message:
            return None
        remedy = "" if certificate else "; a camera's own can be given as a certificate file"
        return f"its certificate is not trusted: {error.verify_message.rstrip('.')}{remedy}"
    except (OSError, ValueError):
        pass
    return None


def _name_if_pinned(url: str, file: Path | None, timeout: float) -> str | None:
    """The name in the host's certificate, if that very certificate is in the file."""
    from cryptography import x509

    if not file:
        return None
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    try:
        shown = x509.load_der_x509_certificate(_certificate_of(url, unchecked, timeout))
        if shown not in x509.load_pem_x509_certificates(file.read_bytes()):
            return None
    except (OSError, ValueError):
        return None
    names = [
        name.value
        for extension in shown.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
        if isinstance(name, x509.DNSName | x509.IPAddress)
    ]
    common = [name.value for name in shown.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    return next(map(str, [*names, *common]), None)


def _certificate_of(url: str, context: ssl.SSLContext, timeout: float) -> bytes:
    parts = urlsplit(url)
    if parts.scheme not in _PORTS or not parts.hostname:
        raise ValueError("not a TLS address")
    address = parts.hostname, parts.port or _PORTS[parts.scheme]
    with (
        socket.create_connection(address, timeout) as plain,
        context.wrap_socket(plain, server_hostname=parts.hostname) as secure,
    ):
        return secure.getpeercert(binary_form=True) or b""
