import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from facecue import Detector, SettingError
from facecue_common.polygons import inside

RIGHT_HALF = [[(0.5, 0), (1, 0), (1, 1), (0.5, 1)]]
points = st.tuples(st.integers(1, 99), st.integers(1, 99))


@pytest.mark.parametrize("remote", [False, True])
def test_no_face_is_found_or_classified_in_an_ignored_area(astronaut, detector, server, remote):
    pair = np.hstack([astronaut[:240, 100:350]] * 2)
    with Detector(ignore=RIGHT_HALF, server=server.address if remote else None) as masked:
        assert [f.box for f in masked.detect(pair)] == [min(f.box for f in detector.detect(pair))]
        before = masked.stats.windows
        pair[:, :250] = 0
        assert (masked.detect(pair), masked.stats.windows) == ([], before)


@given(st.lists(points, min_size=3, max_size=8), points)
def test_inside_agrees_with_opencv(corners, point):
    distance = cv2.pointPolygonTest(np.array(corners, np.float32), point, True)
    assume(abs(distance) > 0.01)
    assert inside([np.divide(corners, 100).tolist()], *np.divide(point, 100)) == (distance > 0)


@pytest.mark.parametrize(
    ("areas", "cause"),
    [
        (RIGHT_HALF[0], "list of polygons"),
        ([[(0, 0), (1, 1)]], "3 corners"),
        ([[(0, 0), (640, 0), (640, 480)]], "fractions"),
    ],
)
def test_a_faulty_polygon_is_named(areas, cause):
    with pytest.raises(SettingError, match=cause):
        Detector(ignore=areas)
