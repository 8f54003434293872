"""Files travel as their own bytes, without their metadata, and give an embedded run's output."""

import io
import json
import subprocess
import sys
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import cv2
import pytest

from coding import OPEN_GOP, SECRET, coded, jpeg, picture_data
from facecue import Detector, InputError
from facecue.link import files
from facecue_common.media import encoding
from facecue_common.media.relaying import RelayedDecoder
from facecue_server.capacity import Limits
from facecue_server.hosting import AttentionServer
from footage import detect
from links import Relay

CASES = Path(__file__).parents[1] / "files" / "cases"


def through(server, *arguments):
    """What `detect` gives with a server, and the bytes that it sends."""
    with closing(Relay(server.address)) as relay:
        return detect(*arguments, "--server", relay.address), bytes(relay.sent)


def test_jpeg_files_go_as_they_are_but_for_their_metadata(server, portrait, tmp_path):
    sideways = cv2.rotate(portrait, cv2.ROTATE_90_COUNTERCLOCKWISE)
    kinds = [jpeg(sideways, 6), jpeg(portrait, 2, progressive=True), jpeg(portrait, mode="L")]
    kinds += [jpeg(portrait, mode="CMYK"), jpeg(portrait, keep_rgb=True, restart_marker_rows=1)]
    kinds += [(CASES / "no-end-marker.jpg").read_bytes(), jpeg(portrait)[:5000]]
    for number, content in enumerate(kinds):
        (tmp_path / f"{number}.jpg").write_bytes(content)
    for options in [], ["--min-face=64"]:
        remote, sent = through(server, tmp_path, *options)
        assert remote[:2] == detect(tmp_path, *options)[:2]
        assert all(line["faces"] for line in remote[1][:5]) and "truncated" in remote[1][6]["error"]
        assert SECRET not in sent and b"Exif" not in sent
        assert 0.9 < len(sent) / sum(map(len, kinds)) < 1.05


def test_the_library_sends_a_file_in_any_form(server, detector, portrait, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(content := jpeg(portrait))
    with closing(Relay(server.address)) as relay, Detector(server=relay.address) as remote:
        found = [remote.detect(form) for form in (path, content, io.BytesIO(content))]
        assert [*found, *remote.detect_many([path])] == [detector.detect(path)] * 4
        assert len(relay.sent) < 4.2 * len(content)


VIDEOS = {
    "b-frames.mp4": {"params": OPEN_GOP, "sound": "aac"},
    "b-frames.avi": {"params": "bframes=2"},
    "turned.mov": {"turn": 90, "sound": "pcm_s16le"},
    "interlaced.ts": {"params": "interlaced=1:bframes=1"},
    "squeezed.mkv": {"shape": Fraction(4, 3)},
    "bare.h264": {"params": "bframes=2"},
    "hevc.mp4": {"codec": "libx265", "params": OPEN_GOP, "pixels": "yuv420p10le"},
    "hevc.ts": {"codec": "libx265"},
    "motion.avi": {"codec": "mjpeg", "pixels": "yuvj422p"},
}


@pytest.mark.parametrize("name", VIDEOS)
def test_a_video_goes_as_its_packets_and_nothing_else(server, clip, tmp_path, name):
    frames = clip[:15]
    if "turn" in VIDEOS[name]:
        frames = [cv2.rotate(frame, cv2.ROTATE_90_CLOCKWISE) for frame in frames]
    path = coded(tmp_path / name, frames, **VIDEOS[name])
    remote, sent = through(server, path)
    assert remote == detect(path)
    assert len(remote[1]) == 15 and remote[1][-1]["faces"]
    # The rest is what any connection costs, and a few dozen bytes for each frame.
    assert len(sent) < picture_data(path) + 3000
    assert not any(text in sent for text in (SECRET, b"x264", b"x265", b"Lavc"))


@pytest.mark.parametrize(
    "name", ["size-change.ts", "trimmed-sound.mp4", "ycgco.mp4", "two-video-tracks.mp4", "dvd.VOB"]
)
def test_odd_files_agree(server, name):
    assert through(server, CASES / name)[0] == detect(CASES / name)


def remuxed(source, path, change):
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(p for p in old.demux(video=0) if p.size):
            changed = av.Packet(change(number, packet) or bytes(packet))
            for name in "pts", "dts", "duration", "time_base", "is_keyframe":
                setattr(changed, name, getattr(packet, name))
            changed.stream = stream
            new.mux(changed)
    return path


def test_frames_that_an_edit_list_hides_stay_hidden(server, clip, tmp_path):
    def earlier(_, packet):
        packet.pts, packet.dts = packet.pts - 4 * packet.duration, packet.dts - 4 * packet.duration

    path = remuxed(coded(tmp_path / "a.mp4", clip[:12]), tmp_path / "b.mp4", earlier)
    remote, _ = through(server, path)
    assert remote == detect(path) and len(remote[1]) == 8


def test_motion_jpeg_is_turned_by_exif_data_that_does_not_travel(server, clip, tmp_path):
    frames = [cv2.rotate(frame, cv2.ROTATE_90_COUNTERCLOCKWISE) for frame in clip[:3]]
    plain = coded(tmp_path / "a.avi", frames, "mjpeg", pixels="yuvj420p")
    path = remuxed(plain, tmp_path / "b.avi", lambda number, _: jpeg(frames[number], 6))
    remote, sent = through(server, path)
    assert remote == detect(path) and remote[1][0]["faces"]
    assert SECRET not in sent and b"Exif" not in sent


def test_damage_is_reported_as_without_a_server(server, clip, tmp_path):
    whole = coded(tmp_path / "a.mp4", clip[:12], container_options={"movflags": "faststart"})
    (cut := tmp_path / "cut.mp4").write_bytes(whole.read_bytes()[:-2500])
    spoilt = remuxed(whole, tmp_path / "spoilt.mp4", lambda n, _: SECRET * (n == 5))
    remote, sent = through(server, cut, spoilt, "--threads=1")
    assert remote == detect(cut, spoilt, "--threads=1") and SECRET not in sent
    assert "cut off" in remote[2] and "1 of its frames are damaged" in remote[2]


def test_what_is_saved_is_the_same_too(server, clip, portrait, tmp_path, monkeypatch):
    # With its macroblock tree, x264 now and then codes the very same pixels a little differently.
    monkeypatch.setitem(encoding._AHEAD, "mbtree", "0")
    (tmp_path / "in").mkdir()
    coded(tmp_path / "in" / "a.mp4", clip[:8], params="bframes=2", sound="aac")
    (tmp_path / "in" / "b.jpg").write_bytes(jpeg(portrait))

    def saved(name, *link):
        out = tmp_path / name
        lines = detect(tmp_path / "in", "--out", out / "a", "--crops", out / "b", *link)[1]
        return lines, {p.name: p.read_bytes() for p in sorted(out.glob("?/[!.]*"))}

    remote = saved("remote", "--server", server.address)
    assert remote == saved("embedded") and len(remote[1]) >= 4


def test_a_profile_of_the_papers_gets_bare_targets_for_its_own_pixels(server, clip, tmp_path):
    arguments = coded(tmp_path / "a.mp4", clip[:2]), "--profile=thesis", "--min-face=80"
    remote, sent = through(server, *arguments)
    assert remote == detect(*arguments) and len(sent) < picture_data(arguments[0]) + 3000


_WATCHED = """
import sys
from facecue import Detector
from facecue_common.media.packets import PacketDecoder
from facecue_common.media.pictures import PictureFile
PacketDecoder.decode = PictureFile.decode = None
folder, server = sys.argv[1:]
with Detector(server=server) as remote:
    assert remote.detect(f"{folder}/b.jpg") and all(remote.track(f"{folder}/a.mp4"))
from facecue_cli.main import main
status = main(["detect", folder, "--format=jsonl", "--server", server])
sys.exit(status or "onnxruntime" in sys.modules)
"""


def test_the_client_decodes_nothing_and_loads_no_network(server, clip, portrait, tmp_path):
    coded(tmp_path / "a.mp4", clip[:5])
    (tmp_path / "b.jpg").write_bytes(jpeg(portrait))
    arguments = [tmp_path, server.address]
    run = subprocess.run([sys.executable, "-c", _WATCHED, *arguments], capture_output=True)
    assert run.returncode == 0, run.stderr
    assert [json.loads(line) for line in run.stdout.splitlines()] == detect(tmp_path)[1]


@pytest.fixture
def short_replays(monkeypatch):
    monkeypatch.setattr("facecue.tracking.sequence.KEY_EVERY", 10)


def tracked_with_cuts(server, path, cuts):
    found = []
    with closing(Relay(server.address)) as relay, Detector(server=relay.address) as remote:
        for number, faces in enumerate(remote.track(path)):
            found.append(faces)
            if number in cuts:
                relay.cut()
    return found


@pytest.fixture
def starts(monkeypatch):
    """The packet at which each pass over a file started."""
    noted, start = [], files._Feed.__init__

    def noting(feed, call, file, checkpoint, first):
        noted.append(checkpoint.packet if checkpoint else 0)
        start(feed, call, file, checkpoint, first)

    monkeypatch.setattr(files._Feed, "__init__", noting)
    return noted


@pytest.mark.parametrize(
    ("name", "settings", "from_start"),
    [
        ("open.mp4", {"params": OPEN_GOP, "turn": 180}, False),
        ("fields.ts", {"params": "keyint=10:interlaced=1"}, False),
        ("hevc.mkv", {"codec": "libx265", "params": OPEN_GOP}, False),
        ("one-key-frame.mp4", {"params": "keyint=infinite:bframes=2"}, True),
    ],
)
def test_a_replay_is_exact(
    server, detector, clip, tmp_path, short_replays, starts, name, settings, from_start
):
    frames = [cv2.flip(frame, -1) if "turn" in settings else frame for frame in clip[:56]]
    path = coded(tmp_path / name, frames, **settings)
    expected = list(detector.track(path))
    assert all(expected[5:]) and tracked_with_cuts(server, path, {0, 31, 44}) == expected
    assert len(starts) >= 4 and (starts[-1] == 0) == from_start


def test_a_replay_that_differs_is_done_again_from_the_start(
    server, detector, clip, tmp_path, short_replays, starts, monkeypatch
):
    restore = RelayedDecoder._restore

    def late(decoder, state):
        restore(decoder, state)
        decoder._clock.state = (5.0, 0.0, 0.0)

    monkeypatch.setattr(RelayedDecoder, "_restore", late)
    path = coded(tmp_path / "a.mp4", clip[:36], params="keyint=10")
    assert tracked_with_cuts(server, path, {24}) == list(detector.track(path))
    assert starts[-2:] == [10, 0]


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mjpeg"])
def test_a_frame_over_the_limit_ends_its_video_alone(clip, tmp_path, codec):
    small, pixels = [frame[:64, :64] for frame in clip[:20]], "yuv" + "j" * (codec == "mjpeg")
    suffix = {"libx264": "h264", "libx265": "hevc"}.get(codec, codec)
    parts = [
        coded(tmp_path / f"{n}.{suffix}", frames, codec, "bframes=0", pixels=f"{pixels}420p")
        for n, frames in enumerate([small, [cv2.resize(clip[0], (1280, 960))]])
    ]
    joined = tmp_path / f"joined.{suffix}"
    joined.write_bytes(parts[0].read_bytes() + parts[1].read_bytes())
    with (
        AttentionServer("127.0.0.1:0", limits=Limits(pixels=100_000)) as server,
        Detector(server=server.address) as remote,
    ):
        with pytest.raises(InputError, match=r"1280 x 960.* 0\.1 megapixels"):
            list(remote.track(joined))
        assert len(list(remote.track(parts[0]))) == 20
