"""Frames and copies are what a player shows."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import kinds
from facecue import InputError
from facecue.video.files import is_video, open_video
from facecue_common.media.encoding import Encoder
from facecue_common.media.footage import Footage
from facecue_common.media.packets import PacketDecoder
from footage import number_in, read_clip, read_sound, scene, tone, walk, write_clip

CONTAINERS = {
    **dict.fromkeys(["mp4", "mov", "mkv", "flv"], "libx264"),
    **{"webm": "libvpx", "avi": "mpeg4", "wmv": "wmv2"},
}


def frames_of(path, **settings):
    with open_video(path, 1, **settings) as frames:
        return list(frames)


def copy_of(path):
    with open_video(path, 1, sound=True) as opened:
        frames, copy = list(opened), path.with_name("copy.mp4")
        encoder = Encoder(copy, frames[0], 1)
        for frame in frames:
            encoder.write(frame, frame.image)
        encoder.close()
    return copy


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
def test_the_default_track_is_read_and_the_other_is_named(tmp_path, caplog, name):
    frames = frames_of(kinds.with_stills(tmp_path / name, walk(5)))
    assert [number_in(frame.image) for frame in frames] == list(range(5))
    assert caplog.messages == [f"facecue: {tmp_path / name}: left out video track 1"]


@pytest.mark.parametrize(
    "tag", ["matrix_coefficients", "colour_primaries", "transfer_characteristics"]
)
def test_any_colour_tag_is_read_and_copied(tmp_path, tag):
    images = [cv2.cvtColor(scene((20, 30))[..., 1], cv2.COLOR_GRAY2BGR)[:64, :64]] * 2
    for value in [*range(24), 255]:
        path = kinds.tagged(tmp_path / "a.mp4", images, **{tag: value})
        for frame in frames_of(path) + frames_of(copy_of(path)):
            assert cv2.absdiff(frame.image, images[0]).mean() < 6, value


def test_ycgco_has_its_true_colours():
    image = scene((20, 30))
    b, g, r = image.transpose(2, 0, 1).astype(float)
    planes = np.stack([(r + b) / 4 + g / 2, g / 2 - (r + b) / 4 + 128, (r - b) / 2 + 128])
    picture = av.VideoFrame.from_ndarray(planes.round().astype("u1"), "yuv444p")
    picture.colorspace, picture.color_range = 8, 2
    assert cv2.absdiff(Footage().upright(picture), image).max() <= 2


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "mpeg2video"), ("a.mp4", "libx264")])
def test_an_interlaced_frame_shows_its_first_field_alone(tmp_path, name, codec):
    fields = [scene((20 + 8 * n, 30)) for n in range(12)]
    frames = frames_of(kinds.interlaced(tmp_path / name, fields, codec))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(6) / 25)
    for frame, first, second in zip(frames, fields[::2], fields[1::2], strict=True):
        assert 3 * cv2.absdiff(frame.image, first).mean() < cv2.absdiff(frame.image, second).mean()


@pytest.mark.parametrize("turn", [0, 1])
@pytest.mark.parametrize("shape", [Fraction(2), Fraction(1, 2)])
def test_pixels_are_made_square_for_the_search_alone(tmp_path, shape, turn):
    path = kinds.squeezed(tmp_path / "a.mp4", walk(2), shape, turn)
    for frame in frames_of(path)[0], frames_of(copy_of(path))[0]:
        assert frame.image.shape[:2] == ((160, 160) if shape > 1 else (80, 320))
        assert cv2.absdiff(frame.shown, walk(1)[0]).mean() < 6


def test_a_stored_crop_is_applied(tmp_path):
    content = write_clip(tmp_path / "a.mov", walk(2)).read_bytes()
    crop = b"clap" + struct.pack(">8i", 200, 1, 100, 1, -40, 1, 0, 1)
    # The tables that describe the frames come last, so they can grow.
    at = content.rindex(b"avcC") - 4
    content = bytearray(content[:at] + (40).to_bytes(4) + crop + content[at:])
    for box in b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1":
        place = content.rindex(box) - 4
        content[place : place + 4] = (int.from_bytes(content[place : place + 4]) + 40).to_bytes(4)
    (tmp_path / "a.mov").write_bytes(content)
    for image in (
        frames_of(tmp_path / "a.mov")[0].image,
        read_clip(copy_of(tmp_path / "a.mov"))[1][0],
    ):
        assert cv2.absdiff(image, walk(1)[0][30:130, 20:220]).mean() < 6


def test_packets_need_no_container(tmp_path):
    path = kinds.interlaced(tmp_path / "a.ts", walk(12), "libx264")
    codec = av.CodecContext.create("h264", "r")
    decoder = PacketDecoder(codec, Footage(Fraction(25)), 1 / 25)
    with av.open(path) as file:
        packets = [av.Packet(bytes(packet)) for packet in file.demux() if packet.size]
    frames = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
    for own, expected in zip(frames, frames_of(path), strict=True):
        assert np.array_equal(own.shown, expected.shown)


def test_a_copy_is_as_large_as_the_largest_frame_and_distorts_none(tmp_path):
    square, wide = [scene((20, 30), size=(160, 160))] * 3, walk(3, size=(480, 320))
    _, images = read_clip(copy_of(kinds.joined(tmp_path / "a.ts", square, wide)))
    assert cv2.absdiff(images[5], wide[2]).mean() < 6
    assert cv2.absdiff(images[0][:, 80:400], cv2.resize(square[0], (320, 320))).mean() < 6
    assert images[0][:, :70].max() < 8


@pytest.mark.parametrize("gap", [6 * 3600, 26 * 3600, 30 * 86400])
@pytest.mark.parametrize("sound", [None, "aac", "pcm_s16le"])
def test_a_long_gap_loses_no_frame(tmp_path, gap, sound):
    def delay(packet):
        if packet.pts * packet.time_base > 0.38:
            packet.pts = packet.dts = packet.pts + int(gap / packet.time_base)

    whole = write_clip(tmp_path / "whole.mkv", walk(20), sound=sound)
    times, images = read_clip(copy_of(kinds.remux(whole, tmp_path / "a.mkv", delay)))
    assert [number_in(image) for image in images] == list(range(20))
    assert np.sort(np.diff(times))[:-1] == pytest.approx(0.04, abs=1e-3)
    assert times[-1] == pytest.approx(gap + 0.76, abs=0.1) if gap < 40_000 else times[-1] > 20_000


def test_a_copy_states_its_sources_length(tmp_path):
    path = write_clip(tmp_path / "a.mkv", walk(1) * 9, times=[0, 0.1, 0.2, 0.3, 0.4, 3, 6, 9, 12])
    with av.open(copy_of(path)) as copy:
        assert copy.duration / av.time_base == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize(
    ("codec", "rate"), [("mp3", 11025), ("mp3", 12000), ("pcm_u8", 6000), ("pcm_s24le", 192000)]
)
def test_sound_that_mp4_refuses_is_encoded_again(tmp_path, codec, rate):
    path = write_clip(tmp_path / "a.mkv", walk(25), sound=codec, sound_rate=rate)
    _, length, pitch = read_sound(copy_of(path))
    assert (length, pitch) == (pytest.approx(1, abs=0.25), pytest.approx(440, abs=5))


def test_sound_may_change_its_rate(tmp_path):
    parts = [
        write_clip(tmp_path / "a.ts", walk(50), sound="mp2", sound_rate=rate).read_bytes()
        for rate in (48000, 32000)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    _, length, pitch = read_sound(copy_of(tmp_path / "a.ts"))
    assert (length, pitch) == (pytest.approx(4, abs=0.2), pytest.approx(440, abs=5))


def test_sound_that_an_edit_list_hides_is_not_in_the_copy(tmp_path):
    def loudest(path):
        with av.open(path, container_options={"ignore_editlist": "1"}) as file:
            return max(abs(samples.to_ndarray()).max() for samples in file.decode(audio=0))

    path = kinds.trimmed(tmp_path / "a.mov", walk(10), 15)
    assert loudest(path) > 0.2 and loudest(copy_of(path)) < 0.01
    assert len(read_clip(copy_of(path))[0]) == 10


@pytest.mark.parametrize("sound", [False, True])
@pytest.mark.parametrize("count", [1, 6, 20])
@pytest.mark.parametrize("suffix", CONTAINERS)
def test_a_short_clip_is_whole_until_a_third_is_cut(tmp_path, suffix, count, sound):
    noise = list(np.random.default_rng(0).integers(0, 256, (count, 64, 64, 3), np.uint8))
    path = write_clip(
        tmp_path / f"a.{suffix}",
        noise,
        codec=CONTAINERS[suffix],
        sound=sound and {"webm": "libopus", "avi": "mp3", "wmv": "mp3"}.get(suffix, "aac"),
        container_options={"movflags": "faststart"} if suffix in ("mp4", "mov") else {},
    )
    assert len(frames_of(path)) == count
    # FFmpeg forgets the length of a WMV file that has been cut.
    if count == 20 and suffix != "wmv":
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
        with pytest.raises(InputError, match="cut off"):
            frames_of(path)


def test_a_stream_that_states_no_length_is_named_if_it_ends_within_a_frame(tmp_path, caplog):
    noise = list(np.random.default_rng(0).integers(0, 256, (10, 64, 64, 3), np.uint8))
    path = write_clip(tmp_path / "a.ts", noise)
    frames_of(path)
    assert not caplog.messages
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames_of(path)
    assert "may have been cut off" in caplog.text


@pytest.mark.parametrize("after", [0, 60])
def test_a_frame_over_the_limit_is_refused(tmp_path, after):
    with pytest.raises(InputError, match=r"a.h264: .*16000 x 16000, over the limit"):
        frames_of(kinds.oversized(tmp_path / "a.h264", after))


@pytest.mark.parametrize(
    ("kind", "codec"),
    [*[(kind, "libx264") for kind in ("mp4", "mpegts", "h264", "matroska")], ("vob", "mpeg2video")],
)
def test_a_video_is_known_by_its_content(tmp_path, kind, codec):
    assert is_video(write_clip(tmp_path / "a.dat", walk(9), codec=codec, format=kind))


def test_other_files_are_not_videos(tmp_path):
    write_clip(tmp_path / "clip.ts", walk(3))
    files = {
        "notes.txt": b"Dear reader,\n" * 999,
        "art.nfo": b"\x1b[1mART\n" * 999,
        "list.ffconcat": b"ffconcat version 1.0\nfile clip.ts\n",
        "list.m3u8": b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.ts\n#EXT-X-ENDLIST\n",
        "zeros.bin": bytes(160_000),
        "noise.yuv": np.random.default_rng(0).bytes(99_999),
        "still.pam": cv2.imencode(".pam", scene())[1].tobytes(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with av.open(tmp_path / "song.m4a", "w") as file:
        stream = file.add_stream("aac", 48000, layout="mono")
        file.mux(stream.encode(tone(0, 48000)) + stream.encode())
    assert [name for name in [*files, "song.m4a"] if is_video(tmp_path / name)] == []
