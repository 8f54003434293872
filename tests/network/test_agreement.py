"""What a server adds to a run, and what it must not change."""

import threading
from contextlib import closing

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue import Detector, Server
from facecue_common.payloads import PayloadDecoder, PayloadEncoder
from facecue_common.v1 import attention_pb2 as pb
from facecue_server.attention.learned import LearnedAttention
from links import Relay
from support import overlap


@pytest.fixture(scope="module")
def near_and_far(astronaut):
    """A large face and a small one, which attention finds in different octaves."""
    image = cv2.resize(astronaut[:256, 96:352], None, fx=3, fy=3)
    image[-128:, :128] = cv2.resize(astronaut, (128, 128), interpolation=cv2.INTER_AREA)
    return image


def test_the_first_target_is_classified_before_the_last_is_sent(server, near_and_far, monkeypatch):
    classified, before_last, attend = threading.Event(), [], LearnedAttention.attend

    def holding_back_the_last(self, frame):
        *first, last = attend(self, frame)
        yield from first
        before_last.append(classified.wait(20))
        yield last

    with Detector(server=server.address) as remote:
        find = remote.pipeline.profile.find

        def watched(picture, batches, stats):
            def noting():
                for batch in batches:
                    yield batch
                    if stats.windows:
                        classified.set()

            return find(picture, noting(), stats)

        monkeypatch.setattr(LearnedAttention, "attend", holding_back_the_last)
        monkeypatch.setattr(remote.pipeline.profile, "find", watched)
        assert len(remote.detect(near_and_far)) >= 2
    assert before_last == [True]


@pytest.mark.parametrize("compression", ["auto", "none", "lossless"])
@pytest.mark.parametrize("min_face", [12, 20, 50])
def test_embedded_and_remote_agree_exactly(secure, near_and_far, portrait, compression, min_face):
    grey = cv2.cvtColor(portrait, cv2.COLOR_BGR2GRAY)
    images = [near_and_far, grey, portrait[3:, 5:][:, ::-1], portrait[:1, :1]]
    server = Server(secure.connection.reveal(), compression)
    with (
        Detector(threshold=0, min_face=min_face) as embedded,
        Detector(threshold=0, min_face=min_face, server=server) as remote,
    ):
        expected = [embedded.detect(image) for image in images]
        assert all(expected[:3])
        assert [remote.detect(image) for image in images] == expected


@pytest.mark.parametrize(
    ("profile", "attention"),
    [("fast", None), ("thesis", None), ("thesis", "motion"), ("multiview", None)],
)
def test_they_agree_in_video_for_each_profile(server, clip, profile, attention):
    frames = clip if (profile, attention) == ("fast", None) else clip[:6:3]
    settings = {"profile": profile, "attention": attention, "threshold": 0, "min_face": 80}
    with Detector(**settings) as embedded, Detector(**settings, server=server.address) as remote:
        expected = list(embedded.track(frames))
        assert any(expected)
        assert list(remote.track(frames)) == expected


@pytest.mark.parametrize("grey", [False, True])
def test_lossy_frames_are_small_and_give_the_same_face(server, detector, clip, grey):
    frames = [cv2.cvtColor(f, cv2.COLOR_BGR2GRAY) if grey else f for f in clip[:20]]
    frames = [frame[1:, 1:] for frame in frames] + [frames[-1]]
    with (
        closing(Relay(server.address)) as relay,
        Detector(server=Server(relay.address, "lossy")) as remote,
    ):
        found = [*remote.track(frames), remote.detect(frames[0])]
    expected = [*detector.track(frames), detector.detect(frames[0])]
    for ours, theirs in zip(found, expected, strict=True):
        assert overlap(ours[0].box, theirs[0].box) > 0.7
    assert len(relay.sent) < sum(frame.size for frame in frames) / 8


def test_only_what_the_method_needs_is_sent(server, portrait):
    def sent(**settings):
        with (
            closing(Relay(server.address)) as relay,
            Detector(server=relay.address, **settings) as remote,
        ):
            assert remote.detect(portrait)
            return len(relay.sent)

    assert sent(min_face=20) > portrait.size > 3 * sent(min_face=80)
    assert sent(profile="multiview", attention="exhaustive", min_face=80) < 1000


def test_720p_stays_under_8_megabits_even_if_it_is_all_noise():
    rng, encoder = np.random.default_rng(0), PayloadEncoder()
    frame = pb.FrameHeader(width_px=1280, height_px=720, encoding=pb.ENCODING_H264)
    noise = rng.integers(64, 192, (760, 1280, 3), np.uint8)
    frames = (noise[:720] ^ np.roll(noise[n : n + 720], 97 * n, 1) for n in range(1, 31))
    assert 8 * sum(len(encoder.encode(frame, image)) for image in frames) < 8e6


@given(
    st.integers(16, 70),
    st.integers(16, 70),
    st.booleans(),
    st.sampled_from([pb.ENCODING_RAW, pb.ENCODING_PNG, pb.ENCODING_JPEG, pb.ENCODING_H264]),
)
def test_a_picture_of_any_size_survives_each_encoding(portrait, width, height, grey, encoding):
    image = cv2.blur(portrait[60:, 100:][:height, :width], (9, 9))
    image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if grey else image
    pixels = pb.PIXELS_GREY if grey else pb.PIXELS_COLOUR
    frame = pb.FrameHeader(width_px=width, height_px=height, encoding=encoding, pixels=pixels)
    decoded = PayloadDecoder().decode(frame, bytes(PayloadEncoder().encode(frame, image)))
    lossless = encoding in (pb.ENCODING_RAW, pb.ENCODING_PNG)
    assert decoded.shape == image.shape
    assert cv2.absdiff(decoded, image).mean() <= (0 if lossless else 5)


def test_a_strip_too_long_for_jpeg_still_travels(server, portrait):
    strip = np.zeros((40, 66_000, 3), np.uint8)
    strip[:, -54:] = cv2.resize(portrait[20:200, 20:260], (54, 40), interpolation=cv2.INTER_AREA)
    lossy = Server(server.address, "lossy")
    with Detector(threshold=0) as embedded, Detector(threshold=0, server=lossy) as remote:
        assert remote.detect(strip) == embedded.detect(strip) != []
