"""Each kind of awkward file gives the right result from the command, however it is run.

One file of each kind is in `cases`, and a second is made here.
"""

import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
import pytest
import tifffile

import kinds
from facecue_common.media.pictures import open_picture
from footage import detect, face_at, read_clip, read_sound, scene, walk, write_clip
from support import FACECUE, overlap

CASES = Path(__file__).parent / "cases"
FACE, OWN_FACE = (85, 62, 90, 112), face_at(20, 30)
MODES = {"detect": [], "out": ["--out", "out"], "blur": ["--out", "out", "--blur", "--look=solid"]}


def still(count=8, **settings):
    return [scene((20, 30), **settings)] * count


def pil(*corners):
    return PIL.Image.fromarray(scene(*corners)[..., ::-1])


def unfinished(path):
    pil((20, 30)).save(path, progressive=True)
    path.write_bytes(path.read_bytes()[:-2])


def cropped(path):
    content = (CASES / "cropped.avif").read_bytes()
    at = content.index(b"clap") + 4
    crop = struct.pack(">8i", 256, 1, 256, 1, -32, 1, -128, 1)
    path.write_bytes(content[:at] + crop + content[at + 32 :])


def second_frame(path):
    pil().save(path, save_all=True, append_images=[pil((20, 30))], duration=[300, 2000])


def raw(path):
    with tifffile.TiffWriter(path) as file:
        file.write(np.asarray(pil((20, 30))), subfiletype=1, subifds=1)
        file.write(np.zeros((400, 600), "u2"))


GAP, SLOW = [0, 0.04, 0.08, 0.12, 30_000, 30_000.04], [0, 0.04, 0.08, 2, 4, 6]
SECOND = {
    "stills.mkv": lambda path: kinds.with_stills(path, still()),
    "camcorder.MOD": lambda path: write_clip(path, still(), codec="mpeg2video", format="vob"),
    "video.jpg": lambda path: write_clip(path, still(), format="mp4"),
    "mp3-11khz.mkv": lambda path: write_clip(path, still(), sound="mp3", sound_rate=11025),
    "ictcp.mp4": lambda path: kinds.tagged(path, still(), matrix_coefficients=14),
    "eight-hour-gap.mkv": lambda path: write_clip(path, still(6), times=GAP),
    "slow-end.mkv": lambda path: write_clip(path, still(6), times=SLOW),
    "grows.ts": lambda path: kinds.joined(path, still(4, size=(160, 160)), still(4)),
    "trimmed.mov": lambda path: kinds.trimmed(path, still(), 15),
    "interlaced.ts": lambda path: kinds.interlaced(path, still(16)),
    "half-width.mp4": lambda path: kinds.squeezed(path, still()),
    "unfinished.jpg": unfinished,
    "lzma.tif": lambda path: pil((20, 30)).save(path, compression="lzma"),
    "off-centre.avif": cropped,
    "animated.webp": second_frame,
    "animated.png": second_frame,
    "pages.tiff": second_frame,
    "nikon.tif": raw,
    "turned.png": lambda path: pil((20, 30)).rotate(-90, expand=True).save(path),
}
#: The face on each frame or page.
FACES = {
    **dict.fromkeys(["two-video-tracks.mp4", "dvd.VOB", "mp3-8khz.avi", "ycgco.mp4"], [FACE] * 20),
    **dict.fromkeys(["five-hour-gap.mkv", "trimmed-sound.mp4"], [FACE] * 20),
    "long-last-frames.mp4": [FACE] * 19,
    "size-change.ts": [np.divide(FACE, 2)] * 10 + [FACE] * 10,
    **dict.fromkeys(["no-end-marker.jpg", "zstd.tif", "off-centre.avif"], (FACE,)),
    "cropped.avif": [(181, *FACE[1:])],
    **dict.fromkeys(["face-on-page-2.tif", "face-in-frame-2.gif"], (None, FACE)),
    **dict.fromkeys(["stills.mkv", "camcorder.MOD", "video.jpg", "mp3-11khz.mkv"], [OWN_FACE] * 8),
    **dict.fromkeys(["ictcp.mp4", "grows.ts", "trimmed.mov", "interlaced.ts"], [OWN_FACE] * 8),
    **dict.fromkeys(["eight-hour-gap.mkv", "slow-end.mkv"], [OWN_FACE] * 6),
    "half-width.mp4": [np.multiply(OWN_FACE, [0.5, 1, 0.5, 1])] * 8,
    **dict.fromkeys(["unfinished.jpg", "lzma.tif"], (OWN_FACE,)),
    **dict.fromkeys(["animated.webp", "animated.png", "pages.tiff"], (None, OWN_FACE)),
}
#: The copy's width and height, where they are not those of each frame, and its length in seconds.
SIZES = {"size-change.ts": (256, 448), "grows.ts": (320, 160)}
LENGTHS = {"long-last-frames.mp4": 8, "slow-end.mkv": 6, "five-hour-gap.mkv": 18_002}


@pytest.fixture(params=["embedded", "remote"])
def where(request, server):
    return ["--threads", 1] + ["--server", server.address] * (request.param == "remote")


def made(name):
    (path := Path("in", name)).parent.mkdir(exist_ok=True)
    SECOND[name](path) if name in SECOND else shutil.copy(CASES / name, path)
    return path


def images_in(copy):
    if copy.suffix == ".mp4":
        return read_clip(copy)[1]
    with open_picture(copy) as picture:
        return [picture.turn_to(page) or picture.decode() for page in picture.pages]


def shows(record, box):
    return any(overlap(face["box"], box) > 0.5 for face in record["faces"])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", FACES)
def test_every_face_is_found_and_every_frame_is_copied(where, detector, caplog, name, mode):
    path = made(name)
    status, lines, messages = detect(path if mode == "out" else "in", *where, *MODES[mode])
    assert status == 0, messages
    for line, box in zip(lines, FACES[name], strict=True):
        assert shows(line, box) if box is not None else mode == "blur" or not line["faces"]
    assert caplog.text.count("left out video track") == ("tracks" in name or "stills" in name)
    if name == "cropped.avif":
        assert (lines[0]["width"], lines[0]["height"]) == (320, 256)
    if mode == "detect":
        return
    [copy] = Path("out").glob("[!.]*")
    images = images_in(copy)
    for image, line in zip(images, lines, strict=True):
        assert image.shape[1::-1] == SIZES.get(name, (line["width"], line["height"]))
    if mode == "blur":
        x, y, width, height = FACES[name][-1]
        rows, columns = (
            slice(int(a + b / 6), int(a + b * 5 / 6)) for a, b in ((y, height), (x, width))
        )
        assert images[-1][rows, columns].max() < 50
    elif name != "half-width.mp4":
        last = {"faces": [face.to_record() for face in detector.detect(images[-1])]}
        assert shows(last, FACES[name][-1])
    if name in LENGTHS:
        with av.open(copy) as file:
            assert file.duration / av.time_base == pytest.approx(LENGTHS[name], abs=0.1)
    if "mp3" in name:
        assert read_sound(copy)[1] == pytest.approx(read_sound(path)[1], abs=0.3)
    if "trimmed" in name:
        assert hidden_sound(copy) < 0.1 < 0.4 < hidden_sound(path)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "box"), [("sideways.jpg", (62, 81, 112, 90)), ("turned.png", (52, 46, 53, 42))]
)
def test_a_picture_on_its_side_is_searched_with_rotated(where, name, box, mode):
    status, [line], _ = detect(made(name), "--rotated", *where, *MODES[mode])
    assert status == 0 and shows(line, box)
    assert len(list(Path("out").glob("[!.]*"))) == (mode != "detect")


def hidden_sound(path):
    """Seconds of sound that a file holds and a player leaves out."""
    with av.open(path) as file:
        return sum(p.duration * p.time_base for p in file.demux(audio=0) if p.is_discard)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["raw-preview.dng", "nikon.tif"])
def test_a_raw_file_is_refused_and_the_run_goes_on(where, name, mode):
    status, [refused, read], _ = detect(made(name), made("zstd.tif"), *where, *MODES[mode])
    assert status == 1 and f"{name} is a camera's raw file" in refused["error"]
    assert shows(read, FACE) and len(list(Path("out").glob("[!.]*"))) == (mode != "detect")


def test_an_animation_keeps_its_timing_and_resumes():
    made("animated.webp"), made("pages.tiff"), Path("in/z.jpg").touch()
    arguments = "in", "--out", "out", "--crops", "crops", "--threads", 1
    _, lines, _ = detect(*arguments)
    places = [(0, 0), (1, 0.3), (0, None), (1, None)]
    assert [(line["frame"], line["time"]) for line in lines[:4]] == places
    assert sorted(path.name for path in Path("crops").glob("[!.]*")) == [
        f"{name}-frame1-face1.jpg" for name in ("animated.webp", "pages.tiff")
    ]
    with PIL.Image.open("out/animated.webp.png") as copy:
        assert [copy.seek(n) or copy.info["duration"] for n in range(2)] == [300, 2000]
    _, again, messages = detect(*arguments, "--resume")
    assert again == lines and "2 pictures were done" in messages


@pytest.mark.skipif(os.name == "nt", reason="no pipes or links")
def test_what_a_folder_skips_is_named():
    made("zstd.tif"), made("raw-preview.dng")
    os.mkfifo("in/pipe.jpg")
    Path("in/loop").symlink_to("loop")
    files = {"a.jxl": b"\xff\x0a" + bytes(99), "app.ts": b"let a = 1;\n", "cars.txt": b"BMW\n" * 99}
    for name, content in (files | {f"{n:02}.xmp": b"<x/>" for n in range(25)}).items():
        Path("in", name).write_bytes(content)
    status, [line], messages = detect("in")
    assert status == 0 and shows(line, FACE)
    for name in *files, "pipe.jpg", "loop", "raw-preview.dng", "09.xmp and 15 more":
        assert f"in/{name}" in messages


@pytest.mark.skipif(os.name == "nt", reason="no /dev/stdin")
@pytest.mark.parametrize(("name", "copy"), [("zstd.tif", "stdin.jpg"), ("ycgco.mp4", "stdin.mp4")])
def test_standard_input_is_searched_and_copied(tmp_path, name, copy):
    (scratch := tmp_path / "scratch").mkdir()
    done = subprocess.run(
        [*FACECUE, "detect", "/dev/stdin", "--format", "jsonl", "--out", "out"],
        input=(CASES / name).read_bytes(),
        capture_output=True,
        env=os.environ | {"TMPDIR": str(scratch)},
        check=True,
    )
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert all(line["source"] == "/dev/stdin" and shows(line, FACE) for line in lines)
    assert len(images_in(Path("out", copy))) == len(lines) and not list(scratch.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="no cap on memory")
def test_oversized_files_are_refused_under_a_cap_on_memory():
    made("zstd.tif")
    kinds.oversized(Path("in/a.h264"))
    kinds.oversized(Path("in/b.h264"), after=3)
    PIL.Image.new("1", (16_000, 16_000)).save("in/c.tif", compression="group4")
    command = [*FACECUE, "detect", "in", "--format", "jsonl", "--threads", "1"]
    done = subprocess.run(
        ["sh", "-c", 'ulimit -d 700000; exec "$@"', "sh", *command], capture_output=True
    )
    *lines, last = map(json.loads, done.stdout.splitlines())
    errors = [line["error"] for line in lines if "error" in line]
    assert len(errors) == 3 and all("over the limit of 250 megapixels" in e for e in errors)
    assert shows(last, FACE)


def test_a_video_that_runs_out_of_memory_fails_alone(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("facecue_common.media.footage.Footage.upright", exhausted)
    status, [failed, read], _ = detect(write_clip(Path("a.mp4"), walk(2)), made("zstd.tif"))
    assert (status, failed["error"]) == (1, "there is not enough memory for a.mp4")
    assert shows(read, FACE)


def test_a_small_frame_is_not_distorted_in_the_copy():
    detect(made("size-change.ts"), "--out", "out")
    first = images_in(Path("out/size-change.ts.mp4"))[0]
    source = cv2.resize(read_clip("in/size-change.ts")[1][0], (256, 256))
    assert cv2.absdiff(first[96:352], source).mean() < 12 and first[:90].max() < 10
