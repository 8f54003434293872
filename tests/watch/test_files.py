"""The whole command, on a file in place of a camera."""

import contextlib
import io
import json
import os
import time
from pathlib import Path

import pytest

from cameras import folder_served
from facecue import Detector
from facecue.sinks.evidence import Evidence, Limits
from facecue_cli.main import main
from footage import number_in, read_clip, scene, write_clip

#: The frames in which someone is there: a visit with a look away, a glimpse, and another visit.
PRESENT = {*range(150, 190), *range(260, 300), *range(580, 590), *range(620, 670)}


def watch(folder, text):
    (folder / "watch.toml").write_text(text)
    with contextlib.redirect_stdout(out := io.StringIO()):
        status = main(["watch", str(folder / "watch.toml")])
    return status, [json.loads(line) for line in out.getvalue().splitlines()]


def short_visit(path, **settings):
    frames = [scene(*[(n, 30)] * (40 <= n < 80), number=n) for n in range(100)]
    return write_clip(path, frames, **settings)


def test_the_defaults_give_one_alert_a_visit_and_none_for_a_poster_or_a_glimpse(tmp_path):
    def keys(_, stream):
        stream.cctx.gop_size = 25

    frames = [scene((210, 30), *[(10 + n % 50, 40)] * (n in PRESENT), number=n) for n in range(700)]
    write_clip(tmp_path / "door.mp4", frames, prepare=keys)
    status, events = watch(tmp_path, '[cameras.door]\nsource = "door.mp4"')
    assert status == 0 and [event["event"] for event in events] == ["start", "end"] * 2
    assert [event["time"] for event in events] == pytest.approx([6, 12, 24.8, 26.8], abs=0.2)
    originals = read_clip(tmp_path / "door.mp4")[1]
    for start, end in (events[:2], events[2:]):
        assert Path(start["snapshot"]).parent == tmp_path / "events" / "door"
        assert len(Detector().detect(start["snapshot"])) == 2
        assert len(Detector().detect(end["crop"])) == 1
        times, images = read_clip(end["clip"])
        first, last = number_in(images[0]), number_in(images[-1])
        assert 3 <= start["time"] - first / 25 <= 4
        assert last / 25 == pytest.approx(min(end["time"] + 3, 28), abs=0.1)
        assert times == pytest.approx([n / 25 for n in range(last - first + 1)], abs=0.001)
        assert all((image == originals[first + n]).all() for n, image in enumerate(images))


def reordered(_, stream):
    stream.cctx.options = {"preset": "veryfast", "bf": "3", "b_strategy": "0"}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mkv", {"prepare": reordered}),
        ("a.ts", {"prepare": reordered}),
        ("a.h264", {}),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}),
        ("a.webm", {"codec": "libvpx"}),
        ("a.mp4", {"codec": "libx265"}),
    ],
)
def test_a_clip_is_copied_from_any_coding(tmp_path, name, settings):
    short_visit(tmp_path / name, **settings)
    _, (_, end) = watch(tmp_path, f'[cameras.door]\nsource = "{name}"')
    times, images = read_clip(end["clip"])
    assert [number_in(image) for image in images] == list(range(100))
    assert [time - times[0] for time in times] == pytest.approx(
        [n / 25 for n in range(100)], abs=0.01
    )


def test_each_camera_has_its_own_detector_and_a_broken_one_is_an_event(tmp_path):
    short_visit(tmp_path / "a.mp4", container_options={"movflags": "faststart"})
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    with folder_served(tmp_path) as url:
        status, events = watch(
            tmp_path,
            f"""cameras.broken.source = "broken.mp4"
            cameras.far = {{source = "a.mp4", min_face = 100}}
            cameras.near.source = "{url}/a.mp4"
            """,
        )
    told = {(event["camera"], event["event"]): event for event in events}
    assert status == 1 and set(told) == {("broken", "down"), ("near", "start"), ("near", "end")}
    assert len(read_clip(told["near", "end"]["clip"])[1]) == 100


@pytest.mark.skipif(os.name != "posix", reason="sets a POSIX limit")
def test_a_disk_that_takes_no_more_stops_saving_but_not_alerting(tmp_path, caplog):
    import resource

    short_visit(tmp_path / "a.mp4")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status, (start, end) = watch(tmp_path, 'cameras.door.source = "a.mp4"')
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 0 and start["faces"]
    assert start["snapshot"] is end["crop"] is end["clip"] is None
    assert not list((tmp_path / "events" / "door").iterdir())
    assert caplog.text.count("can't write") == 2


def test_retention_is_apart_for_each_kind_and_spares_what_is_not_its_own(tmp_path):
    def make(name, days):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(400))
        os.utime(path, (time.time() - days * 86400,) * 2)
        return path

    clips = [make(f"door/2020010{n}T000000.000Z.mp4", 9 - n) for n in range(1, 5)]
    snapshots = [make(f"door/2020010{n}T000000.000Z.jpg", 9 - n) for n in range(1, 5)]
    others = [make(name, 99) for name in ("door/keep.mp4", "shed/20200101T000000.000Z.jpg")]

    def left(paths):
        return [path.exists() for path in paths]

    with Evidence(tmp_path, ["door"], "clips", Limits()):
        assert all(left(clips))
    with Evidence(tmp_path, ["door"], "snapshots", Limits(days=7.5)):
        assert left(snapshots) == [False, True, True, True] and all(left(clips))
    with Evidence(tmp_path, ["door"], "clips", Limits(size=1000)) as evidence:
        assert left(clips) == [False, False, True, True]
        newest = evidence.add(make("door/20200105T000000.000Z.mp4", 0))
    assert left([*clips, Path(newest)]) == [False, False, False, True, True]
    assert all(left(others + snapshots[1:]))
