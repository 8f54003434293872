"""Take out of JPEG, H.264 and HEVC data all that the decoded pixels don't depend on.

Each function keeps what it knows to matter, so metadata of a kind that it has never met goes too.
"""

import re
from collections.abc import Iterator

import numpy as np

#: FFmpeg's names for the codecs that `Stripper` takes.
VIDEO_CODECS = ("h264", "hevc", "mjpeg")

_SOI, _EOI, _SOS, _JFIF, _ADOBE, _COMMENT = b"\xff\xd8", 0xD9, 0xDA, 0xE0, 0xEE, 0xFE
#: Frame headers, tables and scan headers.
_JPEG_PICTURE = {*range(0xC0, 0xD0), _SOS, 0xDB, 0xDC, 0xDD}
#: Comments by which FFmpeg knows the range, flip or shape of some cameras' Motion JPEG.
_MAKERS = re.compile(
    rb"AVID|CS=ITU601\n?\0?\Z|Intel\(R\) JPEG Library, version 1|Metasoft MJPEG Codec"
    rb"|MULTISCOPE II\n?\0?\Z"
)
_SCANNED_BYTES, _FIELD_GAP, _MOST_SEGMENTS = 1 << 18, 4096, 10_000

_START = b"\0\0\1"
#: Stands in for a packet whose units can't be told apart. A decoder refuses both.
_DAMAGED = b"\xff" * 8
#: The types of unit that hold slices, parameter sets or the bounds of pictures and sequences.
_UNITS = {"h264": {1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 13}, "hevc": set(range(38))}
_SLICES = {"h264": {1, 2, 3, 4, 5}, "hevc": set(range(32))}
_PARAMETER_SETS = {"h264": {7, 8, 13}, "hevc": {32, 33, 34}}
_SEI = {"h264": {6}, "hevc": {39, 40}}
_DELIMITER = {"h264": b"\x09\xf0", "hevc": b"\x46\x01\x50"}
#: The SEI messages for fields, recovery points, film grain, orientation, the active parameter
#: sets, and the transfer function.
_MESSAGES = {1, 6, 19, 47, 129, 147}
_REGISTERED, _UNREGISTERED, _AOM_GRAIN = 4, 5, b"\xb5\x58\x90\x01"
#: FFmpeg makes up for faults of x264 before this build, which it knows by its signature.
_SOUND_X264, _X264 = 151, re.compile(rb"x264 - core (\d{1,4})")
#: More parameter sets than a stream can have at once.
_MOST_SETS = 512


def bare_jpeg(data: bytes | bytearray, video: bool = False) -> bytes | None:
    """The first picture or, of `video`, both fields. None if it is not laid out as a JPEG."""
    if not data.startswith(_SOI):
        return None
    view, at, scanned = memoryview(data), 2, False
    kept: list[bytes | memoryview] = [_SOI]
    for _ in range(_MOST_SEGMENTS):
        if at + 1 >= len(data):
            break
        if data[at] != 0xFF or data[at + 1] in (0, 0xFF) or 0xD0 <= data[at + 1] < 0xD8:
            at = _next_marker(data, at)
            continue
        if (marker := data[at + 1]) == _EOI:
            kept.append(view[at : at + 2])
            # Only straight after the first: further on, a picture is a preview or the like.
            if video and (second := data.find(_SOI + b"\xff", at, at + _FIELD_GAP)) > 0:
                kept.append(bare_jpeg(data[second:]) or b"")
            break
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if marker in _JPEG_PICTURE:
            if marker == _SOS:
                end, scanned = _next_marker(data, end), True
            kept.append(view[at:end])
        elif _JFIF <= marker <= 0xEF or marker == _COMMENT:
            if needed := _needed(marker, bytes(view[at + 4 : min(end, at + 64)]), video):
                kept.append(bytes([0xFF, marker, 0, len(needed) + 2]) + needed)
        elif scanned:
            # Damage, which is the decoder's to judge.
            end = _next_marker(data, at + 2)
            kept.append(view[at:end])
        else:
            return None
        at = end
    else:
        return None
    return b"".join(kept) if scanned else None


def _needed(marker: int, start: bytes, video: bool) -> bytes:
    """What a decoder uses of an application segment or a comment."""
    if marker == _JFIF and start.startswith(b"JFIF\0") and len(start) >= 14:
        return start[:12] + bytes(2)  # Without the thumbnail.
    if marker == _ADOBE and start.startswith(b"Adobe"):
        return start[:12]
    if video and marker == _JFIF and start.startswith(b"AVI1"):
        return start[:14]
    if video and marker == _COMMENT and (maker := _MAKERS.match(start)):
        return start[:16] if maker[0] == b"AVID" else maker[0]
    return b""


def _next_marker(data: bytes | bytearray, at: int) -> int:
    """Where the next marker other than a restart begins, or the end of the data."""
    every, size = np.frombuffer(data, np.uint8), 64
    while at + 1 < len(data):
        block = every[at : at + size + 1]
        places = (block[:-1] == 0xFF).nonzero()[0]
        codes = block[places + 1]
        places = places[(codes != 0) & (codes != 0xFF) & (codes >> 3 != 0xD0 >> 3)]
        if len(places):
            return at + int(places[0])
        at, size = at + size, min(32 * size, _SCANNED_BYTES)
    return len(data)


class Stripper:
    """Strips one video's packets. Units keep their framing, by start codes or by lengths."""

    def __init__(self, codec: str) -> None:
        self._codec, self._length = codec, 0
        #: What has passed that later packets depend on, the latest last.
        self._lasting: dict[bytes, None] = {}

    def configure(self, record: bytes) -> bytes:
        """Take the container's record for the packets that follow, and give it stripped."""
        if self._codec == "mjpeg":
            # Only Avid's says something: which field comes first.
            return record[:16] if record.startswith(b"\x2c\0\0\0\x18\0\0\0") else b""
        self._lasting, self._length = {}, 0
        if self._codec == "h264" and record[:1] == b"\1" and len(record) > 6:
            self._length, sets = record[4] % 4 + 1, bytearray(record[:5])
            at = 5
            for modulus in (32, 256):
                units, at = self._listed(record, at + 1, sum(record[at : at + 1]) % modulus)
                sets += bytes([256 - modulus + len(units)]) + _by_lengths(units, 2)
            return bytes(sets)
        if self._codec == "hevc" and len(record) > 22 and record[:3] > _START:
            self._length, arrays, at = record[21] % 4 + 1, [], 23
            for _ in range(record[22]):
                kind, count = record[at : at + 1], int.from_bytes(record[at + 1 : at + 3])
                units, at = self._listed(record, at + 3, count)
                if units:
                    arrays.append(kind + len(units).to_bytes(2) + _by_lengths(units, 2))
            return record[:22] + bytes([len(arrays)]) + b"".join(arrays)
        return _by_starts([kept for unit in _after_starts(record) if (kept := self._kept(unit))])

    def strip(self, packet: bytes) -> bytes:
        if not packet:
            return packet
        if self._codec == "mjpeg":
            return bare_jpeg(packet[max(packet.find(_SOI), 0) :], video=True) or _DAMAGED
        units, by_starts = self._split(packet)
        if not units:
            return _DAMAGED
        kept = [own for unit in units if (own := self._kept(unit))] or [_DELIMITER[self._codec]]
        return _by_starts(kept) if by_starts else self._framed(kept)

    def lasting(self) -> bytes:
        """What to put before the next packet, for a decoder that has had none of those before."""
        return self._framed(list(self._lasting))

    def has_parameters(self, packet: bytes) -> bool:
        """Whether an H.264 or HEVC packet holds a parameter set, and so may bring a new size."""
        sets = _PARAMETER_SETS[self._codec]
        return any(unit and self._kind(unit) in sets for unit in self._split(packet)[0])

    def lacks_picture(self, packet: bytes) -> bool:
        """Whether an H.264 or HEVC packet has units, but no slice among them."""
        units = list(filter(None, self._split(packet)[0]))
        return bool(units) and _SLICES[self._codec].isdisjoint(map(self._kind, units))

    def _split(self, packet: bytes) -> tuple[list[bytes], bool]:
        """Its units, and whether they follow start codes, which some do against their record."""
        if self._length and (units := _after_lengths(packet, self._length)) is not None:
            return units, False
        readable = not self._length or packet.startswith(b"\0" + _START)
        return _after_starts(packet) if readable else [], True

    def _kind(self, unit: bytes) -> int:
        return unit[0] % 32 if self._codec == "h264" else unit[0] // 2 % 64

    def _framed(self, units: list[bytes]) -> bytes:
        return _by_lengths(units, self._length) if self._length else _by_starts(units)

    def _listed(self, record: bytes, at: int, count: int) -> tuple[list[bytes], int]:
        units = []
        while count and at < len(record):
            start, count = at + 2, count - 1
            at = start + int.from_bytes(record[at:start])
            units.append(self._kept(record[start:at]))
        return [unit for unit in units if 0 < len(unit) < 1 << 16], at

    def _kept(self, unit: bytes) -> bytes:
        if not unit:
            return unit
        codec, kind = self._codec, self._kind(unit)
        if kind in _PARAMETER_SETS[codec]:
            self._note(unit)
        if kind in _UNITS[codec]:
            return unit
        if kind not in _SEI[codec]:
            return b""
        head, kept, signed = 1 if codec == "h264" else 2, b"", b""
        for message, content in _messages(unit[head:].replace(b"\0\0\3", b"\0\0")):
            if message in _MESSAGES or (message == _REGISTERED and content.startswith(_AOM_GRAIN)):
                kept += _message(message, content)
            elif message == _UNREGISTERED and (build := _X264.match(content, 16)):
                signed = _message(message, b"\xff" * 16 + build[0]) * (int(build[1]) < _SOUND_X264)
        if signed and codec == "h264":
            self._note(_sei(unit[:head], signed))
            kept += signed
        return _sei(unit[:head], kept) if kept else b""

    def _note(self, unit: bytes) -> None:
        self._lasting.pop(unit, None)
        self._lasting[unit] = None
        if len(self._lasting) > _MOST_SETS:
            del self._lasting[next(iter(self._lasting))]


def _after_starts(data: bytes) -> list[bytes]:
    return [unit.rstrip(b"\0") for unit in data.split(_START)[1:]]


def _after_lengths(data: bytes, length: int) -> list[bytes] | None:
    units, at = [], 0
    while at + max(length, 4) <= len(data):
        start = at + length
        if not start < (at := start + int.from_bytes(data[at:start])) <= len(data):
            # Some cameras pad their packets with zeros.
            if at == start:
                continue
            return None
        units.append(data[start:at])
    return units


def _by_starts(units: list[bytes]) -> bytes:
    return (b"\0" + _START).join([b"", *units])


def _by_lengths(units: list[bytes], length: int) -> bytes:
    fitting = (unit for unit in units if len(unit) < 256**length)
    return b"".join(part for unit in fitting for part in (len(unit).to_bytes(length), unit))


def _messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and content of each whole message in an SEI unit."""
    at = 0
    while at + 2 < len(data):
        numbers = []
        for _ in range(2):
            start = at
            while at < len(data) - 1 and data[at] == 0xFF:
                at += 1
            numbers.append(255 * (at - start) + sum(data[at : at + 1]))
            at += 1
        kind, size = numbers
        if at + size > len(data):
            return
        yield kind, data[at : at + size]
        at += size


def _message(kind: int, content: bytes) -> bytes:
    return bytes([kind, *[255] * (len(content) // 255), len(content) % 255]) + content


def _sei(head: bytes, messages: bytes) -> bytes:
    return head + re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", messages + b"\x80")
