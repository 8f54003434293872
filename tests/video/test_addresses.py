import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecue.video.addresses import check_address, file_stem, public_name
from facecue_common.errors import InputError
from footage import detect


@pytest.mark.parametrize(
    ("location", "name"),
    [
        ("a@b.mp4", "a@b.mp4"),
        ("rtsp://me:secret@cam.test:554/live", "rtsp://cam.test:554/live"),
        ("rtsp://me:se@cr/et@cam.test/live", "rtsp://cam.test/live"),
        ("rtsp://[::1]/cam?channel=2&subtype=0", "rtsp://[::1]/cam?channel=2&subtype=0"),
        ("http://cam.test/v.cgi?user=me&pwd=secret&camera=2", "http://cam.test/v.cgi?camera=2"),
        ("rtsp://cam.test/user=me_password=secret_channel=1", "rtsp://cam.test/..."),
    ],
)
def test_names(location, name):
    assert public_name(location) == name


@given(
    st.sampled_from(
        [
            "rtsp://me:{}@cam.test/live",
            "rtsp://me:{}@cam.test:554/live?channel=1",
            "http://cam.test/video?password={}",
            "http://me:{}@cam.test/video?token={}",
            "rtsp://cam.test/user=me&password={}&channel=1",
        ]
    ),
    st.lists(st.sampled_from("@:/?#&=% "), min_size=1, max_size=4),
)
def test_no_part_of_a_password_shows(pattern, marks):
    url = pattern.replace("{}", "Zq".join(["", *marks, ""]))
    assert "Zq" not in public_name(url) + file_stem(url)


def test_file_stems():
    assert file_stem("0") == "camera-0"
    assert file_stem("/dev/video2") == "dev-video2"
    assert file_stem("rtsp://me:secret@cam.test:554/../a") == "cam-test-554-a"


@pytest.mark.parametrize(
    "typed",
    [
        "rtsp:/admin:Zq@cam.test/s",
        "rtsp:admin:Zq@cam.test/s",
        "rtsp//admin:Zq@cam.test/s",
        "rtsp;//admin:Zq@cam.test/s",
        r"rtsp:\\admin:Zq@cam.test\s",
        " rtsp://admin:Zq@cam.test/s",
        "admin:Zq@cam.test/s",
        "admin:Zq@rtsp://cam.test/s",
        "cam.test/video?pwd=Zq",
    ],
)
def test_a_mistyped_url_is_refused_and_not_repeated(typed):
    status, lines, messages = detect(typed)
    assert status == 1 and "two slashes" in messages
    assert "Zq" not in messages + str(lines)
    with pytest.raises(InputError):
        check_address(typed)


def test_a_password_without_its_host_is_not_shown():
    assert public_name("rtsp://admin:Zq/s") == "rtsp://..."


@pytest.mark.parametrize("name", ["me@2x.jpg", r"C:\photos\me@2x.jpg", "http-log.jpg", "why?.jpg"])
def test_a_missing_file_is_not_taken_for_a_url(name):
    check_address(name)
