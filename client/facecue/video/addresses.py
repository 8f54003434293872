"""Names for streams that are safe to print."""

import os
import re

from facecue_common.errors import InputError

#: Query fields that tell the cameras of one recorder apart. Any other may be a secret.
_HARMLESS = re.compile(
    r"(?:^|[?&])((?:channel|camera|subtype|stream|profile|src|monitor)=\w{1,16})(?=&|$)", re.I
)
#: Some cameras take their credentials in the path.
_SECRET_IN_PATH = re.compile(r"(user|pass|pwd|token|key|auth|secret)\w*=.*", re.I | re.S)
_HOST = re.compile(r"(\[[^\]]*\]|[\w.-]*)(:\d+)?(?=[/?]|$)")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*")
#: A stream's scheme, or a user and password, or a query: but no drive letter of Windows.
_MEANT_AS_URL = re.compile(
    r"\W*(rtsps?|rtmps?|https?|srt)([:;]|//)|(?![a-z]:[/\\]).*:.*@|.*[?&]\w+=|.*://", re.I | re.S
)


def check_address(location: str) -> None:
    """Refuse a mistyped URL without repeating it, since its password can't be told apart."""
    scheme, is_url, _ = location.partition("://")
    if (is_url and _SCHEME.fullmatch(scheme)) or not _MEANT_AS_URL.match(location):
        return
    if not os.path.lexists(location):
        raise InputError(
            "a source is neither a file nor a URL of the form rtsp://USER:PASSWORD@HOST/PATH, "
            "with two slashes; it is not shown, since it may hold a password"
        )


def public_name(location: str) -> str:
    """A URL without its user, password or secret query fields; anything else as it is."""
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return location
    if not _SCHEME.fullmatch(scheme):
        return "..."
    credentials, _, address = rest.rpartition("@")
    if "?" in credentials or _SECRET_IN_PATH.search(credentials):
        # The @ may belong to a secret that follows the host, or end a password with odd characters.
        host = _HOST.match(rest)
        return f"{scheme}://{host[1] if host else ''}/..."
    if not _HOST.match(address):
        # Without its @ and host, a password stands where the port should.
        return f"{scheme}://..."
    path, _, query = address.partition("?")
    fields = "&".join(_HARMLESS.findall(query))
    return f"{scheme}://{_SECRET_IN_PATH.sub('...', path)}{'?' * bool(fields)}{fields}"


def file_stem(location: str) -> str:
    """A name for the files of a camera or a stream, which any file system accepts."""
    name = public_name(location).rpartition("://")[2]
    words = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:80]
    return f"camera-{words}" if name.isdigit() else words or "stream"
