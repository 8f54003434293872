"""Files as cameras and phones code them, with a secret wherever one can be."""

import io

import av
import PIL.Image

from footage import write_clip

SECRET = b"52.5163N 13.3777E, Anna's flat"
OPEN_GOP = "keyint=12:min-keyint=12:bframes=3:b-adapt=0:scenecut=0:open-gop=1"


def coded(
    path, frames, codec="libx264", params="", turn=0, shape=None, preset="ultrafast", **settings
):
    def prepare(file, stream):
        file.metadata["location"] = SECRET.decode()
        if codec != "mjpeg":
            quiet = "log-level=none:pools=none:frame-threads=1:" * (codec == "libx265")
            stream.cctx.bit_rate = 0
            stream.cctx.options = {"preset": preset, f"{codec[3:]}-params": quiet + params}
        if turn:
            stream.set_display_rotation(turn)
        if shape:
            stream.cctx.sample_aspect_ratio = shape

    return write_clip(path, frames, codec=codec, prepare=prepare, **settings)


def picture_data(path):
    with av.open(str(path)) as file:
        return sum(packet.size for packet in file.demux(video=0))


def segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def jpeg(image, orientation=1, mode="RGB", **settings):
    """With a secret in each place where one can be."""
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112], exif[0x010E] = orientation, SECRET.decode()
    picture = PIL.Image.fromarray(image[..., ::-1]).convert(mode)
    picture.save(file, "JPEG", exif=exif, comment=SECRET, xmp=SECRET, **settings)
    return file.getvalue()[:-2] + segment(0xED, SECRET) + b"\xff\xd9" + SECRET
