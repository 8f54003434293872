"""The file that says what `facecue watch` does. docs/watch.md lists its keys."""

import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from facecue.detector import Detector
from facecue.link.base import Server
from facecue.sinks.clips import ClipRules
from facecue.sinks.evidence import Limits
from facecue.sinks.mqtt import Broker
from facecue.sinks.retention import size_in_bytes
from facecue.sinks.webhooks import EVENTS, Hook
from facecue.source import Kind, Source
from facecue.tracking.visits import VisitRules
from facecue.video.addresses import check_address
from facecue.video.trust import check_certificate
from facecue.watch.tables import Table
from facecue_common.connection import Connection, Endpoint
from facecue_common.errors import FacecueError, SettingError
from facecue_common.listening import endpoint_to_serve
from facecue_common.polygons import checked_polygons

#: Names go into topics, file names and Home Assistant's identifiers, which allow no more.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TOPIC = re.compile(r"[\w .-]{1,64}(/[\w .-]{1,64}){0,7}")
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*", re.A)
_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt", "udp", "tcp", "rtp")
#: In the order in which they depend on one another.
_DETECTOR: dict[str, type] = {
    **{"model": Path, "profile": str, "attention": str, "threshold": float, "min_face": float},
    **{"max_face": float, "rotated": bool, "options": dict, "ignore": list},
}
_VISITS = {"min_duration": (0, 600), "cooldown": (0, 86400), "still_after": (1, math.inf)}
_CLIPS = {"before": (0, 60), "after": (0, 60), "max_duration": (1, math.inf)}
_LIMITS = ("keep_days", "max_size")
_METRICS_PORT = 9108


@dataclass(frozen=True)
class Camera:
    source: Source
    #: Keyword arguments for `Detector`.
    detector: Mapping[str, Any]
    rules: VisitRules
    certificate: Path | None = None

    @property
    def name(self) -> str:
        return self.source.label


@dataclass(frozen=True)
class WatchConfig:
    cameras: Sequence[Camera]
    folder: Path
    server: Server | None
    threads: int | None
    #: Without these, no clips are made.
    clips: ClipRules | None
    clip_limits: Limits
    snapshot_limits: Limits
    broker: Broker | None
    hooks: Sequence[Hook]
    metrics: Endpoint | None


def read_config(path: Path) -> WatchConfig:
    """Check all that can be checked without contacting anything."""
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
        return _config(Table(values, path.absolute().parent))
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8 text: save it as that") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path} is not valid TOML: {error}") from None
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None


def _config(top: Table) -> WatchConfig:
    top.allow(
        [
            *("folder", "cameras", "server", "server_ca", "threads", "metrics"),
            *("snapshots", "clips", "mqtt", "webhooks"),
        ]
    )
    listed, clips, snapshots = top.table("cameras"), top.table("clips"), top.table("snapshots")
    if not (names := _names(listed)):
        raise top.wrong("cameras", "there is none; add [cameras.NAME], with a source")
    cameras = [_camera(name, listed.table(name)) for name in names]
    clips.allow(["enabled", *_CLIPS, *_LIMITS])
    snapshots.allow(_LIMITS)
    rules = ClipRules(**clips.numbers(**_CLIPS))
    top.numbers(threads=(1, 1024))
    # Threads that wait for work between frames would cost a live camera CPU all day.
    threads = top.get("threads", int) or (1 if any(c.source.live for c in cameras) else None)
    with top.blaming("metrics"):
        address = top.text("metrics")
        metrics = endpoint_to_serve(address, _METRICS_PORT) if address else None
    return WatchConfig(
        cameras,
        top.path("folder") or top.resolve("events"),
        _server(top),
        threads,
        None if clips.get("enabled", bool) is False else rules,
        _limits(clips),
        _limits(snapshots),
        _broker(top.table("mqtt")) if "mqtt" in top else None,
        [_hook(table) for table in top.tables("webhooks")],
        metrics,
    )


def _names(table: Table) -> list[str]:
    seen = set()
    for name in table:
        if not _NAME.fullmatch(name):
            raise table.wrong(name, "a name is up to 64 of the characters A-Z, a-z, 0-9, _ and -")
        if name.lower() in seen:
            raise table.wrong(name, "another name differs from this one only in case")
        seen.add(name.lower())
    return list(table)


def _camera(name: str, table: Table) -> Camera:
    table.allow(["source", "certificate", *_DETECTOR, *_VISITS, "zones", "required_zones"])
    listed, zones = table.table("zones"), {}
    for zone in _names(listed):
        with listed.blaming(zone):
            [zones[zone]] = checked_polygons([listed.get(zone, list)])
    required = table.choices("required_zones", zones) or ()
    rules = VisitRules(**table.numbers(**_VISITS), zones=zones, required_zones=required)
    return Camera(_source(name, table), _detector(table), rules, _certificate(table, "certificate"))


def _source(name: str, table: Table) -> Source:
    location, kind = table.required("source"), Kind.LIVE
    scheme, is_url, _ = location.partition("://")
    if is_url and scheme not in _SCHEMES:
        raise table.wrong("source", f"a URL must start with one of {', '.join(_SCHEMES)}")
    if not is_url and not location.isdecimal():
        path = table.resolve(location)
        with table.blaming("source"):
            if not path.exists():
                check_address(location)
                raise SettingError(f"there is no file or device {path}")
            if path.is_dir():
                raise SettingError(f"{path} is a folder")
            location, kind = str(path), Kind.LIVE if path.is_char_device() else Kind.VIDEO
    return Source(location, kind, name, name)


def _detector(table: Table) -> dict[str, Any]:
    settings: dict[str, Any] = {
        key: table.path(key) if kind is Path else table.get(key, kind)
        for key, kind in _DETECTOR.items()
        if key in table
    }
    for option in (options := table.table("options")):
        options.get(option, float)
    try:
        Detector(**settings).close()
    except FacecueError:
        # The first key without which the earlier ones work is the one to name.
        for count, key in enumerate(settings, 1):
            with table.blaming(key):
                Detector(**dict(list(settings.items())[:count])).close()
        raise
    return settings


def _certificate(table: Table, key: str) -> Path | None:
    if path := table.path(key):
        with table.blaming(key):
            check_certificate(path)
    return path


def _server(top: Table) -> Server | None:
    authority = _certificate(top, "server_ca")
    if not (address := top.get("server", str)):
        return None
    if address.startswith("@"):
        address = f"@{top.resolve(address[1:])}"
    with top.blaming("server"):
        Connection.parse(address)
    return Server(address, authority=authority)


def _limits(table: Table) -> Limits:
    days = table.numbers(keep_days=(0.001, math.inf)).get("keep_days", math.inf)
    with table.blaming("max_size"):
        size = table.text("max_size")
        return Limits(days, math.inf if size is None else size_in_bytes(size))


def _broker(table: Table) -> Broker:
    topics = {"topic_prefix": "facecue", "discovery_prefix": "homeassistant"}
    table.allow(["host", "port", "user", "password", "tls", "certificate", "discovery", *topics])
    if not _HOST.fullmatch(host := table.required("host")):
        raise table.wrong("host", "must be only a name or an address; the port has its own key")
    for key in topics:
        if key in table and not _TOPIC.fullmatch(table.required(key)):
            raise table.wrong(key, "must be words between slashes, without +, # or $")
        topics[key] = table.text(key) or topics[key]
    table.numbers(port=(1, 65535))
    user, password = table.text("user"), table.text("password")
    if password and not user:
        raise table.wrong("user", "is missing, though there is a password")
    certificate, tls = _certificate(table, "certificate"), table.get("tls", bool)
    if certificate and tls is False:
        raise table.wrong("certificate", "has no use with tls = false")
    tls = bool(tls or certificate)
    port = table.get("port", int) or (8883 if tls else 1883)
    discovery = None if table.get("discovery", bool) is False else topics["discovery_prefix"]
    return Broker(host, port, user, password, tls, certificate, topics["topic_prefix"], discovery)


def _hook(table: Table) -> Hook:
    table.allow(["url", "headers", "events", "attach_snapshot"])
    url, listed = table.required("url"), table.table("headers")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and _HOST.fullmatch(parts.hostname or "")
        usable = usable and parts.port != 0 and re.fullmatch(r"[!-~]+", url)
    except ValueError:
        usable = None
    if not usable:
        raise table.wrong("url", "must be an http:// or https:// URL, in ASCII without spaces")
    headers = {name: listed.required(name) for name in listed}
    for name, value in headers.items():
        if not (_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise listed.wrong(name, "a header has a plain name and one line of ASCII text")
    events = table.choices("events", EVENTS)
    attach = bool(table.get("attach_snapshot", bool))
    return Hook(url, headers, EVENTS if events is None else events, attach)
