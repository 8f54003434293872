"""What `Detector` takes, and how it goes through many pictures."""

import gc
import io
import itertools
import threading
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

import facecue
from cameras import HttpCamera, folder_served
from facecue import Detector, InputError, SettingError
from facecue.stats import Stats
from facecue.video.files import open_video
from footage import walk, write_clip


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


@pytest.fixture(scope="module")
def frames():
    return walk(8)


@pytest.fixture(scope="module")
def expected(detector, frames):
    found = [detector.detect(frame) for frame in frames]
    assert len({faces[0].box for faces in found}) > 4
    return found


@pytest.fixture(scope="module")
def rgb():
    with Detector(rgb=True) as made:
        yield made


@pytest.fixture(scope="module")
def clip(frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "walk.mkv"
    write_clip(path, frames)
    return path


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, io.BytesIO])
def test_a_files_content_gives_the_same_faces(detector, frames, expected, form):
    assert detector.detect(form(png(frames[0]))) == expected[0]


def test_an_open_file_is_read_and_left_open(detector, frames, expected, tmp_path):
    (path := tmp_path / "a.png").write_bytes(png(frames[0]))
    with path.open("rb") as file:
        assert detector.detect(file) == expected[0] and not file.closed
    with pytest.raises(InputError, match="closed file"):
        detector.detect(file)
    with path.open() as text, pytest.raises(InputError, match="binary mode"):
        detector.detect(text)


def test_an_upload_that_must_be_awaited_is_explained(detector):
    from starlette.datastructures import UploadFile

    with pytest.raises(InputError, match="await"):
        detector.detect(UploadFile(io.BytesIO(b"")))


@pytest.mark.parametrize("bad", [b"", b"\xff\xd8", b"no picture", 7])
def test_what_is_no_picture_is_refused(detector, bad):
    with pytest.raises(InputError, match="picture"):
        detector.detect(bad)


def test_rgb_turns_arrays_and_nothing_else(detector, rgb, frames, expected):
    frame, turned = frames[0], frames[0][..., ::-1]
    assert detector.detect(turned) != expected[0]
    alike = [
        turned,
        cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA),
        png(frame),
        PIL.Image.fromarray(turned),
    ]
    assert [rgb.detect(each) for each in alike] == [expected[0]] * 4
    assert list(rgb.detect_many(alike)) == [expected[0]] * 4
    assert rgb.detect(frame[..., 1]) == detector.detect(frame[..., 1])


@pytest.mark.parametrize("holder", [list, iter, np.stack])
def test_rgb_frames_are_tracked_as_bgr_ones(detector, rgb, frames, holder):
    turned = holder([frame[..., ::-1] for frame in frames])
    assert list(rgb.track(turned)) == list(detector.track(frames))


def test_rgb_frames_before_a_bad_one_are_answered(rgb, frames):
    tracked = rgb.track([*frames[:2], np.zeros((9, 9, 3))])
    assert len(list(itertools.islice(tracked, 2))) == 2
    with pytest.raises(InputError, match="float64"):
        next(tracked)


@given(st.lists(st.tuples(st.integers(0, 7), st.booleans()), max_size=12))
def test_many_pictures_give_what_each_gives_alone(detector, frames, expected, picks):
    items = (png(frames[n]) if encoded else frames[n] for n, encoded in picks)
    assert list(detector.detect_many(items)) == [expected[n] for n, _ in picks]


@pytest.fixture
def threaded(monkeypatch):
    monkeypatch.setattr("facecue.detector.usable_cores", lambda: 3)
    with Detector() as made:
        yield made


def test_many_pictures_are_worked_on_by_as_many_threads_as_cores(threaded, frames, monkeypatch):
    together, classify = threading.Barrier(3), threaded.pipeline.classify

    def meeting(*arguments):
        together.wait(60)
        return classify(*arguments)

    monkeypatch.setattr(threaded.pipeline, "classify", meeting)
    assert len(list(threaded.detect_many(frames[:6]))) == 6


def test_many_pictures_are_taken_only_a_little_ahead(threaded, frames):
    taken = itertools.count()
    results = threaded.detect_many(frames[0] for _ in taken)
    assert next(taken) == 0
    assert len(list(itertools.islice(results, 5))) == 5
    results.close()
    assert next(taken) <= 1 + 5 + 6


@pytest.mark.parametrize("form", ["array", "bytes", "file", "pillow"])
def test_a_source_of_many_may_reuse_or_close_what_it_gave(threaded, frames, expected, form):
    def source():
        array, buffer = np.empty_like(frames[0]), bytearray()
        for frame in frames:
            array[:], buffer[:] = frame, png(frame)
            with io.BytesIO(buffer) as file, PIL.Image.open(io.BytesIO(buffer)) as image:
                yield {"array": array, "bytes": buffer, "file": file, "pillow": image}[form]
            array[:], buffer[:] = 0, b""

    assert list(threaded.detect_many(source())) == expected


@pytest.mark.parametrize("bad", ["missing.jpg", np.zeros((9, 9, 3))])
def test_a_bad_one_of_many_raises_in_its_turn(threaded, frames, expected, bad):
    results = threaded.detect_many([*frames[:4], bad, *frames])
    assert list(itertools.islice(results, 4)) == expected[:4]
    with pytest.raises(InputError, match=r"missing\.jpg|float64"):
        next(results)


@pytest.mark.parametrize("one", ["a.jpg", b"ab", io.BytesIO(), np.zeros((9, 9, 3), "u1"), None])
def test_one_picture_is_not_many(detector, one):
    with pytest.raises(InputError, match="detect_many takes"):
        detector.detect_many(one)


def test_a_closed_detector_takes_no_more(frames):
    (closed := Detector()).close()
    for method in (closed.detect_many, closed.track):
        with pytest.raises(SettingError, match="closed"):
            method(frames)


def test_a_video_is_tracked_by_its_path_or_url(detector, rgb, clip):
    with open_video(clip) as decoded:
        expected = list(detector.track([frame.image for frame in decoded]))
    assert len(expected) == 8 and all(expected[1:])
    assert list(detector.track(clip)) == list(rgb.track(str(clip))) == expected
    with folder_served(clip.parent) as url:
        assert list(detector.track(f"{url}/{clip.name}")) == expected
    with pytest.raises(InputError, match=r"can't read missing\.mp4"):
        next(detector.track("missing.mp4"))


@pytest.mark.parametrize("form", [str, Path])
def test_a_mistyped_url_keeps_its_password_out_of_the_error(detector, form):
    with pytest.raises(InputError) as caught:
        next(detector.track(form("rtsp:/admin:sesame@127.0.0.1/s")))
    assert "sesame" not in str(caught.value)


def test_a_camera_is_tracked_until_the_caller_has_had_enough(detector):
    with HttpCamera() as camera:
        tracked = detector.track(camera.url)
        assert [len(faces) for faces in itertools.islice(tracked, 3)][-1] == 1
        tracked.close()


def test_statistics_count_every_call_without_growing(frames):
    def kept():
        gc.collect()
        return sum(type(each) is Stats for each in gc.get_objects())

    counting = Detector()
    list(counting.track(frames[:1]))
    before = kept()
    for _ in range(20):
        list(counting.track(frames[:1]))
        counting.detect(frames[0])
    assert kept() <= before and counting.stats.frames == 41


@pytest.mark.parametrize("paint", ["draw", "hide"])
def test_painting_changes_a_copy(frames, expected, paint):
    frame = frames[0].copy()
    assert (getattr(facecue, paint)(frame, expected[0]) != frame).any()
    assert np.array_equal(frame, frames[0])
