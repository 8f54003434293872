import csv
import signal
import sys

import av
import cv2
import numpy as np
import pytest

from cameras import Running
from facecue_cli.main import main
from footage import detect, number_in, read_clip, read_sound, scene, walk, write_clip


def copy_of(path, *options):
    assert detect(path, "--out", path.parent / "out", *options)[0] == 0
    [copy] = (path.parent / "out").glob("*.mp4")
    return copy


def test_the_copy_is_annotated_h264_with_the_same_timing(tmp_path):
    times, images = [0, 0.033, 0.05, 0.4, 0.433, 2.5, 2.51, 2.6], walk(8)
    copy = copy_of(write_clip(tmp_path / "a.mkv", images, times=times))
    with av.open(copy) as file:
        codec = file.streams.video[0].cctx
        assert (codec.name, codec.pix_fmt, len(file.streams)) == ("h264", "yuv420p", 1)
    copied_times, copied = read_clip(copy)
    assert copied_times == pytest.approx(times, abs=1e-4)
    for number, (image, original) in enumerate(zip(copied, images, strict=True)):
        changed = cv2.absdiff(image, original).max(axis=2) > 60
        assert number_in(image) == number
        assert changed[:, :160].sum() > 100 and not changed[:, 200:].any()


def test_sound_that_mp4_can_hold_is_copied_exactly(tmp_path):
    def packets(path):
        with av.open(path) as file:
            return [(p.pts * p.time_base, bytes(p)) for p in file.demux(audio=0) if p.size]

    path = write_clip(tmp_path / "a.mp4", walk(30), sound="aac")
    assert packets(copy_of(path)) == packets(path)


@pytest.mark.parametrize(
    ("name", "codec", "sound", "rate"),
    [
        ("a.avi", "mjpeg", "pcm_s16le", 8000),
        ("a.avi", "mpeg4", "libmp3lame", 44100),
        ("a.mov", "libx264", "pcm_s16be", 96000),
        ("a.ts", "libx264", "aac", 48000),
        ("a.ts", "libx264", "ac3", 48000),
        ("a.mpg", "mpeg2video", "mp2", 44100),
        ("a.mkv", "libx264", "flac", 44100),
        ("a.webm", "libvpx", "libopus", 48000),
        ("a.wmv", "wmv2", "wmav2", 44100),
    ],
)
def test_other_sound_keeps_its_place_length_and_pitch(tmp_path, name, codec, sound, rate):
    def with_bit_rate(file, _):
        file.streams.audio[0].cctx.bit_rate = 64000

    pixels = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    settings = {"codec": codec, "pixels": pixels, "sound": sound, "sound_rate": rate}
    copy = copy_of(write_clip(tmp_path / name, walk(25), prepare=with_bit_rate, **settings))
    start, length, pitch = read_sound(copy)
    assert start == pytest.approx(read_clip(copy)[0][0], abs=0.06)
    assert length == pytest.approx(1, abs=0.15)
    assert pitch == pytest.approx(440, abs=3)


@pytest.mark.parametrize(("matrix", "full"), [(1, False), (1, True), (6, False), (9, False)])
def test_colours_are_kept(tmp_path, matrix, full):
    def tagged(_, stream):
        stream.cctx.colorspace, stream.cctx.color_range = matrix, 1 + full

    red = np.full((64, 64, 3), (30, 40, 220), np.uint8)
    path = write_clip(tmp_path / "a.mp4", [red] * 2, prepare=tagged)
    copy = copy_of(path)
    assert cv2.absdiff(read_clip(copy)[1][0], read_clip(path)[1][0]).max() <= 4
    with av.open(copy) as file:
        assert file.streams.video[0].cctx.colorspace == matrix


def test_an_odd_sized_turned_video_is_saved_upright(tmp_path):
    upright = scene((20, 30), size=(161, 143))
    path = write_clip(
        tmp_path / "a.mov",
        [np.rot90(upright)] * 2,
        pixels="yuv444p",
        prepare=lambda _, stream: stream.set_display_rotation(-90),
    )
    with av.open(copy_of(path)) as file:
        frame = next(file.decode(video=0))
    assert (frame.width, frame.height, frame.rotation) == (162, 144, 0)
    assert np.median(cv2.absdiff(frame.to_ndarray(format="bgr24")[:143, :161], upright)) < 5


def test_an_input_is_never_overwritten(tmp_path):
    path = write_clip(tmp_path / "a.mp4", walk(2))
    before = path.read_bytes()
    status, lines, messages = detect(path, "--out", tmp_path)
    assert (status, lines) == (1, [])
    assert "is an input" in messages
    assert path.read_bytes() == before


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """One face on frames 0 to 9, sharp only on 4 to 6, and another from frame 50 to the end."""
    first = scene((20, 30))
    soft = cv2.GaussianBlur(first, (0, 0), 1.2)
    images = [soft] * 4 + [first] * 3 + [soft] * 3 + [scene()] * 40 + [scene((200, 30))] * 10
    return write_clip(tmp_path_factory.mktemp("visits") / "a.mp4", images)


def test_each_track_gets_its_best_crop(visits, tmp_path):
    assert detect(visits, "--crops", tmp_path)[0] == 0
    crops = sorted(tmp_path.glob("*.jpg"))
    assert [crop.name for crop in crops] == ["a.mp4-track1.jpg", "a.mp4-track2.jpg"]
    chosen, sharp = (cv2.Laplacian(cv2.imread(str(c)), cv2.CV_32F).std() for c in crops)
    assert chosen > 0.7 * sharp


def test_a_picture_gets_a_crop_of_each_face(tmp_path, detector):
    cv2.imwrite(str(tmp_path / "a.jpg"), scene((20, 30), (200, 30)))
    assert detect(tmp_path / "a.jpg", "--crops", tmp_path / "crops")[0] == 0
    crops = sorted((tmp_path / "crops").glob("*.jpg"))
    assert [crop.name for crop in crops] == ["a-face1.jpg", "a-face2.jpg"]
    assert [len(detector.detect(crop)) for crop in crops] == [1, 1]


def test_events_are_first_and_last_sightings(visits, capsys):
    lines = detect(visits, "--events")[1]
    assert [(line["event"], line["track"]) for line in lines] == [
        ("start", 1),
        ("end", 1),
        ("start", 2),
        ("end", 2),
    ]
    assert [line["frame"] for line in lines] == pytest.approx([0, 9, 51, 59], abs=1)

    assert main(["detect", str(visits), "--events", "--format", "csv"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [(r["event"], int(r["x"])) for r in rows] == [(e["event"], e["box"][0]) for e in lines]
    assert main(["detect", str(visits), "--events"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split() == [
        "start",
        "1",
        "0.000",
        "s",
        str(visits),
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.mp4 --blur", "needs --out"),
        ("a.mp4 --blur --out o --crops c", "choose one"),
        ("a.mp4 --blur --out o --view", "can't be combined"),
        ("a.mp4 --out o --mute", "are for --blur"),
        ("a.mp4 --blur --out o --cover-size 9", "from 0.5 to 4"),
        ("99 --blur --out o", "takes files"),
        ("a.jpg --events", "pictures don't have"),
        ("a.jpg --view", "use --out"),
        ("a.mp4 --events --format coco", "no coco format"),
    ],
)
def test_options_that_make_no_sense_are_refused(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, lines, messages = detect(*arguments.split())
    assert (status, lines) == (1, [])
    assert cause in messages


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_leaves_a_playable_copy_of_the_frames_reported(tmp_path, how):
    # Its lines overfill the pipe, so the run can't end before the signal.
    path = write_clip(tmp_path / "a.mp4", walk(50) * 20, sound="aac")
    out = tmp_path / "out"
    with Running(path, path, "--out", out, "--crops", out, lazy=True) as run:
        run.next(lambda line: line["frame"] == 10)
        assert not run.interrupt(how)
    assert run.process.returncode == 130
    assert [line["frame"] for line in run.lines] == list(range(len(run.lines)))
    assert len(read_clip(out / "a.mp4")[0]) == len(run.lines) < 1000
    assert read_sound(out / "a.mp4")[1] == pytest.approx(len(run.lines) / 25, abs=0.6)
    assert list(out.glob("*track1.jpg")) and not list(out.glob("*.partial"))


def test_a_server_gives_the_same_lines(visits, server):
    here, there = detect(visits)[1], detect(visits, "--server", server.address)[1]
    assert [[(f["box"], f["track"]) for f in line["faces"]] for line in there] == [
        [(f["box"], f["track"]) for f in line["faces"]] for line in here
    ]


def test_a_video_too_wide_for_h264_fails_alone(tmp_path):
    wide = write_clip(tmp_path / "wide.mkv", [scene(size=(20_000, 2))], codec="ffv1")
    good = write_clip(tmp_path / "good.mp4", walk(2))
    status, lines, _ = detect(wide, good, "--out", tmp_path / "out")
    assert status == 1
    assert lines[1]["error"].startswith(f"{wide}: its picture or sound can't be put in")
    assert {path.name for path in (tmp_path / "out").glob("*mp4*")} == {"good.mp4"}
