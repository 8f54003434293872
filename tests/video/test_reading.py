import av
import cv2
import numpy as np
import pytest

from facecue.video.files import open_video
from footage import detect, face_at, number_in, scene, tone, walk, write_clip
from support import overlap


def frames_of(path, threads=None):
    with open_video(path, threads) as frames:
        return list(frames)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mov", "libx264", "yuv422p10le"),
        ("a.mkv", "ffv1", "yuv444p"),
        ("a.webm", "libvpx", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("b.avi", "mpeg4", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.y4m", "wrapped_avframe", "yuv420p"),
    ],
)
def test_every_frame_comes_in_order_at_its_time(tmp_path, name, codec, pixels):
    images = walk(12)
    frames = frames_of(write_clip(tmp_path / name, images, codec=codec, pixels=pixels))
    assert [(f.number, number_in(f.image)) for f in frames] == [(n, n) for n in range(12)]
    assert [f.time for f in frames] == pytest.approx(np.arange(12) / 25, abs=1e-3)
    assert cv2.absdiff(frames[5].image, images[5]).mean() < 4


@pytest.mark.parametrize("threads", [1, None])
def test_reordered_frames_of_a_long_file(tmp_path, threads):
    def with_b_frames(file, stream):
        stream.cctx.options = {"preset": "veryfast", "bf": "3"}

    path = write_clip(tmp_path / "a.mp4", walk(90), prepare=with_b_frames)
    frames = frames_of(path, threads)
    assert [number_in(frame.image) for frame in frames] == list(range(90))
    assert [f.time for f in frames] == pytest.approx(np.arange(90) / 25, abs=1e-3)


def test_lines_give_real_times_and_one_track(tmp_path):
    times = [0, 0.033, 0.05, 0.4, 0.433, 2.5, 2.51, 2.6]
    path = write_clip(tmp_path / "a.mp4", walk(8), times=times)
    status, lines, _ = detect(path)
    assert status == 0
    assert [line["time"] for line in lines] == pytest.approx(times)
    for number, line in enumerate(lines):
        assert list(line) == ["source", "frame", "time", "width", "height", "faces"]
        [face] = line["faces"]
        assert (line["frame"], face["track"]) == (number, 1)
        assert overlap(face["box"], face_at(20 + 2 * number, 30)) > 0.5


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_phones_rotation_is_applied(tmp_path, quarters, mirrored):
    upright = scene((20, 30))
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -quarters)
    path = write_clip(
        tmp_path / "a.mp4",
        [stored] * 2,
        prepare=lambda _, stream: stream.set_display_rotation(90 * quarters, hflip=mirrored),
    )
    for frame in frames_of(path):
        assert cv2.absdiff(frame.image, upright).mean() < 4


def test_joined_recordings_of_two_sizes_keep_rising_times(tmp_path):
    parts = [
        write_clip(tmp_path / "part.ts", walk(40, size=size)).read_bytes()
        for size in ((320, 160), (240, 144))
    ]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    status, lines, _ = detect(joined, "--out", tmp_path / "out")
    assert status == 0
    assert [line["width"] for line in lines] == [320] * 40 + [240] * 40
    assert [line["time"] for line in lines] == pytest.approx(np.arange(80) / 25, abs=1e-3)
    assert len(frames_of(tmp_path / "out" / "joined.ts.mp4")) == 80


def test_odd_names_and_tags(tmp_path, monkeypatch):
    def titled(file, _):
        file.metadata["title"] = "cafX-title"

    content = write_clip(tmp_path / "a.mkv", walk(3), prepare=titled).read_bytes()
    monkeypatch.chdir(tmp_path)
    name = "cam1:100%d é.mkv"
    (tmp_path / name).write_bytes(content.replace(b"cafX", b"caf\xe9"))
    assert len(frames_of(name)) == 3


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_file_cut_off_gives_its_frames_and_then_an_error(tmp_path, name):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_clip(tmp_path / name, walk(100), container_options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    status, lines, _ = detect(path)
    assert status == 1
    assert 10 < len(lines) < 90
    assert [line["frame"] for line in lines[:-1]] == list(range(len(lines) - 1))
    assert "can't read all of" in lines[-1]["error"]


def test_bad_files_are_named_and_the_rest_go_on(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    with av.open(tmp_path / "sound.mp4", "w") as file:
        stream = file.add_stream("aac", 48000, layout="mono")
        file.mux(stream.encode(tone(0, 48000)) + stream.encode())
    write_clip(tmp_path / "good.mp4", walk(2))
    cv2.imwrite(str(tmp_path / "still.png"), scene((20, 30)))
    names = ["empty.mp4", "good.mp4", "text.mp4", "still.png", "sound.mp4", "missing.mp4"]
    status, lines, messages = detect(*(tmp_path / name for name in names))
    assert status == 1
    assert [line["source"] for line in lines] == [
        str(tmp_path / n) for n in [*names[:2], *names[1:]]
    ]
    causes = ["is empty", None, None, "not a video", None, "no video", "No such file"]
    for line, cause in zip(lines, causes, strict=True):
        assert cause in line["error"] and line["error"] in messages if cause else line["faces"]
