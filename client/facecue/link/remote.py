"""Attention on a gRPC server."""

import threading

from facecue.link.base import Server, Stream
from facecue.link.dialler import Dialler
from facecue.link.files import FileStream
from facecue.link.live import LiveStream
from facecue.link.streams import ExactStream
from facecue_common.frames import AttentionRequest


class RemoteLink:
    def __init__(self, server: Server, stop: threading.Event | None = None) -> None:
        """Once `stop` is set, a lost server is no longer waited for."""
        self._dialler = Dialler(server, stop)

    def open(self, request: AttentionRequest, live: bool = False) -> Stream:
        kind = LiveStream if live else FileStream if request.video else ExactStream
        return kind(self._dialler, request)

    def close(self) -> None:
        self._dialler.close()
