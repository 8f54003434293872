"""Attention on a gRPC server."""

import contextlib
import queue
import threading
from collections.abc import Iterator

import grpc

from facecue.link.base import Server, Stream
from facecue_common import wire
from facecue_common.errors import ServerError
from facecue_common.frames import AttentionRequest, Frame
from facecue_common.targets import Targets
from facecue_common.v1 import attention_pb2 as pb
from facecue_common.v1 import attention_pb2_grpc as pb_grpc

_CONNECT_SECONDS = 8
_QUEUED_BATCHES = 64


class RemoteStream(Stream):
    """A receiver thread fills a bounded queue, which the caller drains in batches."""

    def __init__(self, channel: grpc.Channel, address: str, request: AttentionRequest) -> None:
        self._address = address
        self._outgoing: queue.SimpleQueue[pb.AttendRequest | None] = queue.SimpleQueue()
        self._incoming: queue.Queue[pb.AttendResponse | str] = queue.Queue(_QUEUED_BATCHES)
        self._outgoing.put(pb.AttendRequest(hello=wire.encode_request(request)))
        stub = pb_grpc.AttentionServiceStub(channel)  # type: ignore[no-untyped-call]
        self._call = stub.Attend(iter(self._outgoing.get, None))
        self._receiver = threading.Thread(target=self._fill_queue, daemon=True)
        self._receiver.start()
        try:
            self.needs = wire.decode_needs(self._next(_CONNECT_SECONDS).welcome.needs)
        except BaseException:
            self.close()
            raise

    def _fill_queue(self) -> None:
        try:
            for response in self._call:
                self._incoming.put(response)
            self._incoming.put("it ended the stream")
        except grpc.RpcError as error:
            self._incoming.put(error.details() or "the link failed")

    def _next(self, timeout: float | None = None) -> pb.AttendResponse:
        try:
            response = self._incoming.get(timeout=timeout)
        except queue.Empty:
            response = f"no answer in {timeout} s"
        if isinstance(response, str):
            raise ServerError(f"attention server {self._address}: {response}")
        return response

    def _send(self, frame: Frame) -> None:
        for request in wire.encode_frame(frame):
            self._outgoing.put(request)

    def _receive(self) -> Iterator[Targets]:
        waiting: list[pb.Target] = []
        while (response := self._next()).HasField("target_batch"):
            waiting += response.target_batch.targets
            if self._incoming.empty():
                yield wire.decode_targets(waiting)
                waiting = []
        if waiting:
            yield wire.decode_targets(waiting)

    def close(self) -> None:
        self._outgoing.put(None)
        self._call.cancel()
        while self._receiver.is_alive():
            with contextlib.suppress(queue.Empty):
                self._incoming.get(timeout=0.01)


class RemoteLink:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._channel = grpc.insecure_channel(server.address)

    def open(self, request: AttentionRequest, live: bool = False) -> RemoteStream:
        return RemoteStream(self._channel, self._server.address, request)

    def close(self) -> None:
        self._channel.close()
