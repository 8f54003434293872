"""Our own parsing of metadata and messages, on seeded random input."""

import io
import math
from contextlib import closing, suppress
from functools import partial

import av
import grpc
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coding import SECRET, coded, jpeg, segment
from facecue.video.relayed import RelayedFile
from facecue_common.errors import InputError
from facecue_common.media.pictures import read_picture
from facecue_common.media.relaying import RelayedDecoder
from facecue_common.media.stripping import VIDEO_CODECS, Stripper, bare_jpeg
from facecue_common.v1 import attention_pb2 as pb
from serving import channel_to, ending, header, hello, open_call

_EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), st.binary(max_size=4)), max_size=4)
#: Rich in what framing is made of.
_NOISE = st.lists(
    st.sampled_from([b"\0", b"\0\0\1", b"\xff", b"\xff\xd8", b"\xff\xda", b"\1", b"\6", b"\x4e\1"])
    | st.binary(max_size=9)
).map(b"".join)


def edited(content, edits):
    for share, length, new in edits:
        # Mostly near the start, where the headers are.
        at = int(share**3 * len(content))
        content = content[:at] + new + content[at + length :]
    return content


@pytest.fixture(scope="module")
def small(portrait):
    return portrait[::8, ::8]


@given(st.lists(st.tuples(st.sampled_from([*range(0xE0, 0xF0), 0xFE]), _NOISE)), st.data())
def test_no_segment_survives_and_no_pixel_changes(small, extras, data):
    file = io.BytesIO()
    PIL.Image.fromarray(small).save(file, "JPEG", progressive=True)
    content = clean = file.getvalue()
    places = [at for at in range(len(clean)) if clean[at : at + 2] in (b"\xff\xda", b"\xff\xd9")]
    chosen = [(data.draw(st.sampled_from([2, *places, len(clean)])), *extra) for extra in extras]
    for at, marker, noise in sorted(chosen, reverse=True):
        content = content[:at] + segment(marker, SECRET + noise) + content[at:]
    assert bare_jpeg(content) == clean


@given(_EDITS)
def test_a_spoilt_jpeg_is_stripped_to_the_same_pixels(small, edits):
    content = edited(bare_jpeg(jpeg(small)), edits)
    with suppress(InputError):
        pixels = read_picture(content)
        if bare := bare_jpeg(content):
            assert np.array_equal(pixels, read_picture(bare))


@settings(max_examples=200)
@given(st.sampled_from(VIDEO_CODECS), _NOISE, _NOISE)
def test_any_bytes_can_be_stripped(codec, record, packet):
    stripper = Stripper(codec)
    for lead in b"", b"\1" + bytes(20) + b"\3\2":
        assert len(stripper.configure(lead + record)) <= 2 * len(lead + record) + 2
        assert bool(stripper.strip(packet)) == bool(packet)
    assert len(bare_jpeg(b"\xff\xd8" + packet) or b"") <= len(packet) + 2


@given(st.lists(st.tuples(st.sampled_from([4, 5, 6, 47, 136]), _NOISE), min_size=1), st.booleans())
def test_sei_keeps_only_what_a_decoder_uses(messages, hevc):
    def unit(kept):
        body = b"".join(
            bytes([kind, *[255] * (len(own) // 255), len(own) % 255]) + own for kind, own in kept
        )
        escaped, zeros = bytearray(), 0
        for byte in body + b"\x80":
            if zeros >= 2 and byte <= 3:
                escaped, zeros = escaped + b"\3", 0
            escaped.append(byte)
            zeros = 0 if byte else zeros + 1
        return b"\0\0\0\1" + (b"\x4e\1" if hevc else b"\6") + escaped if kept else b""

    messages = [(kind, SECRET + noise) for kind, noise in messages]
    slice_ = b"\0\0\0\1" + (b"\2\1" if hevc else b"\x41") + b"slice"
    stripped = Stripper("hevc" if hevc else "h264").strip(bytes(unit(messages)) + slice_)
    assert stripped == unit([m for m in messages if m[0] in (6, 47)]) + slice_


def test_an_old_x264s_signature_is_kept_because_it_changes_the_pixels(portrait, tmp_path):
    def decoded(packets):
        codec = av.CodecContext.create("h264", "r")
        with suppress(av.FFmpegError):
            return [f.to_ndarray().tobytes() for p in packets for f in codec.decode(av.Packet(p))]

    path = coded(
        tmp_path / "a.h264", [portrait], params="bframes=0", preset="fast", pixels="yuv444p"
    )
    new = path.read_bytes()
    at = new.index(b"x264 - core ") + 12
    old = new[:at] + b"148" + new[at + 3 :]
    stripped = Stripper("h264").strip(old)
    assert decoded([stripped]) == decoded([old]) != decoded([new])
    assert b"x264 - core 148" in stripped and b"options" not in stripped


@pytest.fixture(scope="module", params=["libx264", "libx265", "mjpeg"])
def part(request, clip, tmp_path_factory):
    """A whole small video, with a look at each frame."""
    path, frames = tmp_path_factory.mktemp("part") / "a.mkv", [f[:64, :64] for f in clip[:4]]
    coded(path, frames, request.param, pixels="yuvj420p")
    with closing(RelayedFile(path)) as file:
        packets = list(file.packets(0))
    payload = b"".join(packet.content for packet in packets)
    return pb.SourcePart(
        format=file.format,
        packets=[packet.facts for packet in packets],
        payload_bytes=len(payload),
        first_chunk=payload,
        looks=[{}] * 5,
        ended=True,
    )


def _leaves(message):
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type:
            for each in [value] if hasattr(value, "DESCRIPTOR") else value:
                yield from _leaves(each)
        elif isinstance(value, bool | int | float | str | bytes):
            yield message, field.name


def _spoil(message, data):
    for _ in range(data.draw(st.integers(1, 3))):
        leaves = list(_leaves(message))
        owner, name = leaves[data.draw(st.integers(0, len(leaves) - 1))]
        values = {
            bool: st.booleans(),
            int: st.sampled_from([0, 1, 9, 65_535, 2**31, 2**32 - 1, 2**63 - 1, -(2**63)]),
            float: st.sampled_from([0, -1, 1e-300, 1e30, math.nan, math.inf]),
            str: st.sampled_from([*VIDEO_CODECS, "", "png", "\0ä\0\0"]),
            bytes: _EDITS.map(partial(edited, getattr(owner, name))),
        }
        with suppress(ValueError):
            setattr(owner, name, data.draw(values[type(getattr(owner, name))]))


def _outcome(channel, *requests):
    with open_call(channel, *requests, None) as call:
        return ending(call)


@pytest.fixture(scope="module")
def channel(server):
    with channel_to(server) as opened:
        yield opened


@given(data=st.data())
def test_a_spoilt_part_is_answered_or_refused_and_fails_no_other_stream(channel, part, data):
    opening = hello(source_kind=pb.SOURCE_KIND_VIDEO)
    spoilt = pb.AttendRequest(source_part=part)
    _spoil(spoilt.source_part, data)
    with open_call(channel, opening) as other:
        code, details = _outcome(channel, opening, spoilt)
        assert code in (grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT), details
        other.put(pb.AttendRequest(source_part=part))
        answers = [next(other), next(other)][1].source_answers
    assert len(answers.frames) == 4 and answers.ended and not answers.problem


@given(data=st.data())
def test_a_spoilt_jpeg_file_is_answered_or_refused(channel, small, data):
    spoilt = header(40, 30, jpeg(small), pb.ENCODING_JPEG_FILE)
    assert _outcome(channel, hello(), spoilt)[0] is grpc.StatusCode.OK
    _spoil(spoilt.frame_header, data)
    code, details = _outcome(channel, hello(), spoilt)
    assert code in (grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT), details


@given(st.binary(min_size=50, max_size=50) | st.binary(max_size=60))
def test_any_checkpoint_is_taken_or_refused(state):
    format_ = pb.VideoFormat(codec="h264", tick_seconds=1)
    with suppress(InputError):
        decoder = RelayedDecoder(format_, 10**6, pb.Checkpoint(packet=3, state=state))
        assert decoder.take(pb.Packet(), b"") == []


def test_a_jpeg_larger_than_its_header_is_not_decoded(channel, portrait, monkeypatch):
    monkeypatch.delattr("facecue_common.media.pictures.PictureFile.decode")
    lying = header(100, 100, jpeg(portrait), pb.ENCODING_JPEG_FILE)
    assert "of the size in its header" in _outcome(channel, hello(), lying)[1]


@pytest.mark.parametrize(
    "fields",
    [
        {"packets": [{}] * 1025},
        {"looks": [{}] * 17},
        {"packets": [{"size_bytes": 2**30}], "payload_bytes": 2**30},
    ],
)
def test_only_so_much_may_wait(channel, fields):
    part = pb.SourcePart(format={"codec": "h264", "tick_seconds": 1}, **fields)
    requests = hello(source_kind=pb.SOURCE_KIND_VIDEO), pb.AttendRequest(source_part=part)
    assert "may wait" in _outcome(channel, *requests)[1]
