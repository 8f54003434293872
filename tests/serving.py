"""Servers in processes of their own, and calls made by hand."""

import contextlib
import os
import queue
import subprocess
import time
from dataclasses import replace

import grpc

from facecue_common.connection import Endpoint
from facecue_common.v1 import attention_pb2 as pb
from facecue_common.v1 import attention_pb2_grpc as pb_grpc
from support import FACECUE


class Served:
    """`facecue serve`, which can be killed and started again on the same port."""

    def __init__(self, *arguments, listen="127.0.0.1:0", command=FACECUE, **environment):
        self._command = [*command, "serve", *map(str, arguments)]
        self._environment = os.environ | {name: str(v) for name, v in environment.items()}
        self.address = listen
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [*self._command, "--listen", self.address],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=self._environment,
        )
        self.string = self.process.stdout.readline().strip()
        assert self.string, self.process.stderr.read()
        self.address = self.process.stderr.readline().split()[-1]
        if "--http" in self._command:
            #: The address of /v1/faces.
            self.url = next(line for line in self.process.stderr if "posted" in line).split()[-1]

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if not self.process.stdout.closed:
            self.kill()


def string_for(server, *addresses, **changes):
    """A server's connection string, leading to other addresses or with other parts changed."""
    endpoints = tuple(map(Endpoint.parse, addresses)) or server.connection.endpoints
    return replace(server.connection, endpoints=endpoints, **changes).reveal()


def channel_to(server):
    """A connection of its own to a server without TLS."""
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    return grpc.insecure_channel(server.address, options)


def hello(method="learned", **fields):
    return pb.AttendRequest(hello=pb.Hello(method=method, **fields))


def header(width, height, payload=b"", encoding=pb.ENCODING_RAW, **fields):
    fields = {"payload_bytes": len(payload), "first_chunk": payload} | fields
    frame = pb.FrameHeader(width_px=width, height_px=height, encoding=encoding, **fields)
    return pb.AttendRequest(frame_header=frame)


@contextlib.contextmanager
def open_call(channel, *requests, timeout=60):
    """A call that has sent these, and then stays silent until it is given more with `put`."""
    outgoing = queue.SimpleQueue()
    for request in requests:
        outgoing.put(request)
    call = pb_grpc.AttentionServiceStub(channel).Attend(iter(outgoing.get, None), timeout)
    call.put = outgoing.put
    try:
        yield call
    finally:
        call.cancel()
        outgoing.put(None)


def ending(call):
    """The status of a call, once all its answers have been read."""
    with contextlib.suppress(grpc.RpcError):
        list(call)
    return call.code(), call.details()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
