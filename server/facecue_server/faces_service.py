"""The unary gRPC call that takes a picture file and gives its faces."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

import grpc

from facecue_common.errors import FacecueError, InputError, ModelError, SettingError
from facecue_common.picture_calls import (
    BusyError,
    FaceQuery,
    PictureCall,
    StoppingError,
    TooManyBytesError,
)
from facecue_common.v1 import faces_pb2 as pb
from facecue_server.pictures import PictureQueue
from facecue_server.service import LONGEST_MESSAGE, peer_name

SERVICE = pb.DESCRIPTOR.services_by_name["FacesService"].full_name
#: A message can be counted only once it is whole, so only this many are received at a time.
_RECEIVING = 16
_CODES = (
    (StoppingError, grpc.StatusCode.UNAVAILABLE),
    ((BusyError, TooManyBytesError), grpc.StatusCode.RESOURCE_EXHAUSTED),
    ((InputError, SettingError), grpc.StatusCode.INVALID_ARGUMENT),
    (ModelError, grpc.StatusCode.FAILED_PRECONDITION),
    (FacecueError, grpc.StatusCode.INTERNAL),
)


class FacesService:
    def __init__(self, pictures: PictureQueue) -> None:
        self._pictures = pictures
        self._turn = threading.Condition()
        #: The calls whose message is being received, and since when; the oldest first.
        self._receiving: dict[grpc.ServicerContext, float] = {}

    def add_to(self, server: grpc.Server) -> None:
        # On the wire it is unary. Taken as a stream, its message is read only when there is room.
        handler = grpc.stream_unary_rpc_method_handler(
            self._find_faces, pb.FindFacesRequest.FromString, pb.FindFacesResponse.SerializeToString
        )
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(SERVICE, {"FindFaces": handler})]
        )

    def _find_faces(
        self, requests: Iterator[pb.FindFacesRequest], context: grpc.ServicerContext
    ) -> pb.FindFacesResponse | None:
        peer, code, message = peer_name(context.peer()), grpc.StatusCode.CANCELLED, ""
        try:
            with self._pictures.admit() as call:
                with self._turn_to_receive(context):
                    query = _receive(requests, call)
                answer = call.submit("", query)
                if not context.add_callback(answer.cancel):
                    answer.cancel()
                response = _response(json.loads(answer.result()))
            code = grpc.StatusCode.OK
            return response
        except FacecueError as error:
            code = next(code for kind, code in _CODES if isinstance(error, kind))
            message = str(error)[:LONGEST_MESSAGE]
        except (grpc.RpcError, CancelledError):
            pass
        finally:
            self._pictures.report(peer, "grpc", code.name, message)
        context.abort(code, message)
        return None

    @contextlib.contextmanager
    def _turn_to_receive(self, context: grpc.ServicerContext) -> Iterator[None]:
        """A call that has taken too long over its message gives way to one that waits."""
        patience = self._pictures.capacity.limits.chunk_seconds
        with self._turn:
            while len(self._receiving) >= _RECEIVING:
                oldest, since = next(iter(self._receiving.items()))
                if (left := since + patience - time.monotonic()) > 0:
                    self._turn.wait(left)
                else:
                    del self._receiving[oldest]
                    oldest.cancel()
            self._receiving[context] = time.monotonic()
        try:
            yield
        finally:
            with self._turn:
                self._receiving.pop(context, None)
                self._turn.notify()


def _receive(requests: Iterator[pb.FindFacesRequest], call: PictureCall) -> FaceQuery:
    request = next(requests, pb.FindFacesRequest())
    call.add(request.picture)

    def given(field: Any) -> Any:
        return getattr(request, field) if request.HasField(field) else None

    numbers = given("threshold"), given("min_face_px"), given("max_face_px")
    return FaceQuery(request.profile or None, *numbers, request.rotated)


def _response(record: dict[str, Any]) -> pb.FindFacesResponse:
    faces = [
        pb.Face(
            box=dict(zip(("x_px", "y_px", "width_px", "height_px"), face["box"], strict=True)),
            score=face["score"],
            view=face["view"],
            yaw_degrees=face["yaw"],
            landmarks=[pb.Point(x_px=x, y_px=y) for x, y in face["landmarks"] or ()],
            roll_degrees=face["roll"],
        )
        for face in record["faces"]
    ]
    return pb.FindFacesResponse(width_px=record["width"], height_px=record["height"], faces=faces)
