import gc
import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from itertools import cycle, islice

import av
import cv2
import numpy as np
import pytest

from facecue import Detector
from facecue.stats import Stats
from facecue.tracking.sequence import KEY_EVERY, VideoSearch
from facecue.tracking.tracker import PATIENCE
from facecue_common.errors import InputError
from facecue_common.model_files import SHIPPED, load_model
from facecue_server.hosting import AttentionServer
from support import overlap


@pytest.fixture(scope="module")
def remote(server):
    with Detector(server=server.address) as connected:
        yield connected


def number_on(faces, box):
    """The track of the face at `box`, or None."""
    return next((face.track for face in faces if overlap(face.box, box) > 0.5), None)


@pytest.mark.parametrize("enters", [7, 8, 9])
@pytest.mark.parametrize("zoom", [0.3, 0.6, 1.5])
@pytest.mark.parametrize("light", [1, 0.3])
def test_a_new_face_is_reported_by_its_third_frame(detector, stage, enters, zoom, light):
    frames = [stage.backdrop] * enters + [stage.frame((130, 20, zoom))] * 12
    results = list(detector.track(cv2.convertScaleAbs(frame, alpha=light) for frame in frames))
    assert {number_on(faces, stage.box(130, 20, zoom)) for faces in results[enters + 2 :]} == {1}


def test_a_motionless_face_stays_reported_through_key_frames(detector, stage):
    still, rng = stage.frame((100, 80, 0.7)), np.random.default_rng(0)
    noisy = [(still + rng.normal(0, 4, still.shape)).clip(0, 255).astype("u1") for _ in range(7)]
    results = list(detector.track(islice(cycle(noisy), 2 * KEY_EVERY + 20)))
    assert {number_on(faces, stage.box(100, 80, 0.7)) for faces in results} == {1}
    assert np.ptp([faces[0].box for faces in results[20:]], axis=0).max() <= 3


def test_a_face_is_not_reported_once_it_has_gone_and_keeps_its_number(detector, stage):
    there, box = stage.frame((100, 80, 0.7)), stage.box(100, 80, 0.7)
    results = list(detector.track([there] * 10 + [stage.backdrop] * 15 + [there] * 10))
    assert results[10:25] == [[]] * 15
    assert {number_on(faces, box) for faces in results[:10] + results[27:]} == {1}


@pytest.mark.parametrize("step", [2, 12, 35])
def test_a_moving_face_is_followed_on_every_frame(detector, stage, step):
    heads = [(x, 60, 0.6) for x in range(0, 300, step)]
    results = detector.track(stage.frame(head) for head in heads)
    assert {number_on(f, stage.box(*h)) for f, h in zip(results, heads, strict=True)} == {1}


def test_faces_side_by_side_are_followed_apart(detector, stage):
    casts = [[(x + 50 * place, 60, 0.5) for place in range(3)] for x in range(0, 200, 5)]
    frames = []
    for cast in casts:
        frame = stage.backdrop.copy()
        for head in cast:
            columns = slice(head[0] + 15, head[0] + 65)
            frame[:, columns] = stage.frame(head)[:, columns]
        frames.append(frame)
    seen = [
        (place, number)
        for faces, cast in zip(detector.track(frames), casts, strict=True)
        for place, head in enumerate(cast)
        if (number := number_on(faces, stage.box(*head)))
    ]
    assert len(seen) > 0.9 * 3 * len(frames)
    assert sorted(number for _, number in set(seen)) == [1, 2, 3]


def test_a_face_that_fades_in_is_found(detector, stage):
    there = stage.frame((100, 80, 0.7))
    frames = [cv2.addWeighted(there, n / 60, stage.backdrop, 1 - n / 60, 0) for n in range(61)]
    assert number_on(list(detector.track(frames))[-1], stage.box(100, 80, 0.7))


@pytest.mark.parametrize("at", [4, 5, 6])
def test_a_cut_is_looked_at_in_full_at_once(detector, stage, astronaut, at):
    scene = astronaut[:300, :400].copy()
    results = list(detector.track([stage.backdrop] * at + [scene]))
    assert results[-1][0].box == detector.detect(scene)[0].box


def test_the_threshold_only_filters(stage):
    frames, work = stage.walk(30), []
    for threshold in (0, 1):
        with Detector(threshold=threshold) as detector:
            assert all(f.score >= threshold for faces in detector.track(frames) for f in faces)
            work.append(detector.stats.windows)
    assert work[0] == work[1]


def test_only_the_default_threshold_is_raised_for_a_new_track(stage):
    image = cv2.addWeighted(stage.frame((100, 80, 0.3)), 0.6, stage.backdrop, 0.4, 0)
    with Detector(threshold=0) as everything:
        threshold = everything.detect(image)[0].score - 1e-6
    model = replace(load_model(SHIPPED / "fast"), threshold=threshold)
    with Detector(model=model) as default, Detector(threshold=threshold) as chosen:
        assert default.detect(image)
        assert list(default.track([image])) == [[]]
        assert list(chosen.track([image])) != [[]]


@pytest.mark.parametrize(("min_face", "zoom"), [(10, 0.17), (45, 0.9), (90, 1.4)])
def test_other_smallest_sizes(stage, min_face, zoom):
    heads = [(20 + 2 * now, 20, zoom) for now in range(30)]
    with Detector(min_face=min_face) as detector:
        results = list(detector.track([stage.backdrop, *map(stage.frame, heads)]))
    assert all(number_on(f, stage.box(*h)) for f, h in zip(results[3:], heads[2:], strict=True))


def test_a_server_gives_the_same_results_however_far_ahead_it_is(detector, remote, stage):
    frames = stage.walk(KEY_EVERY + 20)
    frames += [frame[:200, :300].copy() for frame in frames[:10]]
    expected = list(detector.track(frames))
    assert len(expected[KEY_EVERY]) == 2
    assert list(remote.track(frames)) == expected
    assert list(remote.track(iter(frames))) == expected


def test_frames_classified_together_get_the_results_that_they_get_alone(stage):
    rng, frames = np.random.default_rng(0), []
    for now, frame in enumerate(stage.walk(70)):
        # Faint and noisy, so that some windows get a second look; for a while blank, or grey.
        frame = cv2.addWeighted(frame, abs(now % 30 - 15) / 15, stage.backdrop, 0.3, 0)
        frame = cv2.add(frame, rng.integers(0, 30, frame.shape, np.uint8)) * (not 20 < now < 30)
        frames.append(frame[..., 1].copy() if 41 < now < 55 else frame)
    with Detector(threshold=0) as together, Detector(threshold=0) as alone:
        expected = list(alone.track(iter(frames)))
        assert sum(map(len, expected)) > 30
        assert list(together.track(frames)) == expected
        assert together.stats.frames == len(frames)
        assert together.stats.windows == alone.stats.windows


def test_files_keep_frames_in_flight_and_live_sources_do_not(remote, stage):
    for live, expected in ((False, [[], [], [], [0], [1]]), (True, [[0], [1], [2], [3], [4]])):
        with VideoSearch(remote.pipeline, Stats(), live) as tracking:
            given = [tracking.push(frame, now) for now, frame in enumerate(stage.walk(5))]
            assert [[result.tag for result in results] for results in given] == expected
            assert [result.tag for result in tracking.flush()] == ([] if live else [2, 3, 4])


def test_a_file_survives_a_restart_of_its_server(detector, stage):
    frames = stage.walk(40)
    with AttentionServer("127.0.0.1:0") as first:
        remote = Detector(server=first.address)
        tracked = remote.track(frames)
        results = list(islice(tracked, 17))
    with remote, AttentionServer(first.address):
        assert results + list(tracked) == list(detector.track(frames))


def test_a_live_source_drops_the_frames_that_a_restart_made_stale(stage):
    image, box = stage.frame((100, 80, 0.7)), stage.box(100, 80, 0.7)
    with AttentionServer("127.0.0.1:0") as first:
        remote = Detector(server=first.address)
        tracking = VideoSearch(remote.pipeline, Stats(), live=True)
        results = [result for now in range(6) for result in tracking.push(image, now)]
    with remote, AttentionServer(first.address), tracking:
        results += [result for now in range(6, 20) for result in tracking.push(image, now)]
    tags = [result.tag for result in results]
    assert tags == [*range(6), *range(tags[6], 20)]
    assert 6 < tags[6] < 15
    assert {number_on(result.faces, box) for result in results} == {1}


@pytest.mark.parametrize("where", ["detector", "remote"])
def test_a_generator_is_not_read_ahead_and_may_reuse_its_buffer(request, detector, stage, where):
    frames, results = stage.walk(30), []

    def camera():
        buffer = np.empty_like(frames[0])
        for now, frame in enumerate(frames):
            assert len(results) == now
            buffer[:] = frame
            yield buffer

    for faces in request.getfixturevalue(where).track(camera()):
        results.append(faces)
    assert results == list(detector.track(frames))


def test_frames_before_a_bad_one_are_still_answered(remote, stage):
    tracked = remote.track([*stage.walk(2), None])
    assert [len(faces) for faces in islice(tracked, 2)] == [1, 1]
    with pytest.raises(InputError):
        next(tracked)


@pytest.mark.parametrize("frames", [np.zeros((50, 60), "u1"), np.zeros((50, 60, 3), "u1")])
def test_a_single_picture_is_refused(detector, frames):
    with pytest.raises(InputError, match="track takes"):
        next(detector.track(frames))


def test_a_stack_of_frames_is_tracked(detector, stage):
    frames = np.stack(stage.walk(3))
    for stack in (frames, frames[..., 1]):
        assert [faces[0].track for faces in detector.track(stack)] == [1, 1, 1]


def test_every_track_ends_once(detector, stage):
    there = stage.frame((100, 80, 0.7))
    frames = [there, *[stage.backdrop] * (PATIENCE + 1), *[there] * 3, there[:250].copy()]
    with VideoSearch(detector.pipeline, Stats()) as tracking:
        results = [r for now, frame in enumerate(frames) for r in tracking.push(frame, now)]
        results += tracking.flush()
        assert {r.tag: r.ended for r in results if r.ended} == {
            PATIENCE + 1: [1],
            PATIENCE + 5: [2],
        }
        assert len(results[0].targets) >= 1
        assert tracking.end_tracks() == [3]
        assert tracking.end_tracks() == []


@pytest.mark.parametrize("attention", ["learned", "itti", "motion", "exhaustive"])
@pytest.mark.parametrize("profile", ["fast", "thesis", "multiview"])
def test_every_profile_and_attention_method_tracks(astronaut, profile, attention):
    frames = [np.full((150, 170, 3), 110, np.uint8) for _ in range(7)]
    for now, frame in enumerate(frames):
        frame[30:120, 30 + 4 * now :][:, :80] = cv2.resize(astronaut[30:210, 140:300], (80, 90))
    with Detector(profile, attention, threshold=0, min_face=36, max_face=64) as detector:
        results = list(detector.track(frames))
    numbers = [
        next((f.track for f in faces if overlap(f.box, (50 + 4 * now, 48, 42, 53)) > 0.3), None)
        for now, faces in enumerate(results)
    ]
    assert len(numbers) == 7
    assert numbers[-1] is not None
    assert numbers.count(numbers[-1]) >= 4


def test_nothing_accumulates(detector, stage):
    visit = [stage.frame((x, 10, 0.4))[:100, :140].copy() for x in range(0, 60, 6)]
    tracked = detector.track(cycle(visit + [stage.backdrop[:100, :140].copy()] * 40))
    sizes = []
    tracemalloc.start()
    try:
        for length in (300, 700, 700, 700):
            last = max(face.track for faces in islice(tracked, length) for face in faces)
            # The interpreter's cache of lookups holds on to names that ONNX Runtime builds.
            sys._clear_type_cache()
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert last >= 25
    # A leak shows in every stretch; the interpreter's caches fill up in some.
    assert np.diff(sizes).min() < 3000


def test_tracking_arrays_does_not_import_av():
    code = (
        "import sys, numpy, facecue;"
        "list(facecue.Detector().track([numpy.zeros((64, 64), 'u1')] * 2));"
        "sys.exit('av' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("name", "people"), [("akiyo", 1), ("news", 2), ("paris", 2)])
def test_people_in_recorded_clips_keep_one_number(detector, data, name, people):
    folder, file = data / "test" / "video", f"{name}_cif.mp4"
    labels = json.loads((folder / "faces.json").read_bytes())[file]
    with av.open(folder / file) as video:
        frames = (frame.to_ndarray(format="bgr24") for frame in video.decode(video=0))
        numbers = [
            number_on(faces, box)
            for faces, boxes in zip(detector.track(frames), labels, strict=True)
            for *box, ignored in boxes
            if not ignored
        ]
    assert len(set(numbers) - {None}) == people
    assert numbers.count(None) < 0.02 * len(numbers)
