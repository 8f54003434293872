"""Open a URL with FFmpeg, in the way that its kind of stream needs."""

import io
import warnings
from functools import cache, partial
from pathlib import Path

import av
from av.container import InputContainer

from facecue.video.proxies import proxy_options
from facecue.video.trust import trust_options

#: A playlist's pictures come in pieces of several seconds, so its silences may be this much longer.
PLAYLIST_PATIENCE = 6
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}
#: What a playlist may lead to.
_WEB = {"protocol_whitelist": "http,https,httpproxy,tcp,tls,crypto"}

# Options are given for all that a URL may turn out to be, or be redirected to.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


def named_as_playlist(url: str) -> bool:
    return url.partition("?")[0].lower().endswith(".m3u8")


def open_container(url: str, stall: float, certificate: Path | None = None) -> InputContainer:
    """Each wait for data ends in `av.ExitError` after the container's `read_timeout`."""
    options = _QUICK_START | _reaching(url, stall, certificate)
    if url.startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"
    if not url.startswith("http"):
        return av.open(url, container_options=options, timeout=stall)
    if not named_as_playlist(url):
        try:
            others = options | {"format_whitelist": _all_but_playlists()}
            return av.open(url, container_options=others, timeout=stall)
        except (av.ArgumentError, av.InvalidDataError):
            pass  # FFmpeg has found a playlist, or missed one for its name and type.
    stall *= PLAYLIST_PATIENCE
    options["live_start_index"] = "-1"
    if not url.startswith("https"):
        return av.open(url, "r", "hls", container_options=options, timeout=stall)
    # FFmpeg would open the segments without the authorities, so they are fetched for it.
    options |= {"http_persistent": "0", "http_multiple": "0"}
    fetch = partial(_fetch, stall, certificate)
    return av.open(url, "r", "hls", container_options=options, timeout=stall, io_open=fetch)


def _reaching(url: str, stall: float, certificate: Path | None) -> dict[str, str]:
    return proxy_options(url) | trust_options(url, certificate, stall)


def _fetch(
    stall: float, certificate: Path | None, url: str, _: int, options: dict[str, str]
) -> io.BytesIO:
    options = options | _WEB | _reaching(url, stall, certificate)
    with av.open(url, "r", "data", container_options=options, timeout=stall) as part:
        return io.BytesIO(b"".join(map(bytes, part.demux())))


@cache
def _all_but_playlists() -> str:
    return ",".join(sorted(av.formats_available - {"hls"}))
