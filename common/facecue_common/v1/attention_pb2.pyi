from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Rolls(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ROLLS_UNSPECIFIED: _ClassVar[Rolls]
    ROLLS_UPRIGHT: _ClassVar[Rolls]
    ROLLS_ANY: _ClassVar[Rolls]

class SourceKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SOURCE_KIND_UNSPECIFIED: _ClassVar[SourceKind]
    SOURCE_KIND_STILLS: _ClassVar[SourceKind]
    SOURCE_KIND_VIDEO: _ClassVar[SourceKind]

class Pixels(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PIXELS_UNSPECIFIED: _ClassVar[Pixels]
    PIXELS_NONE: _ClassVar[Pixels]
    PIXELS_GREY: _ClassVar[Pixels]
    PIXELS_COLOUR: _ClassVar[Pixels]

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENCODING_UNSPECIFIED: _ClassVar[Encoding]
    ENCODING_PNG: _ClassVar[Encoding]
    ENCODING_JPEG: _ClassVar[Encoding]
    ENCODING_RAW: _ClassVar[Encoding]
    ENCODING_H264: _ClassVar[Encoding]
ROLLS_UNSPECIFIED: Rolls
ROLLS_UPRIGHT: Rolls
ROLLS_ANY: Rolls
SOURCE_KIND_UNSPECIFIED: SourceKind
SOURCE_KIND_STILLS: SourceKind
SOURCE_KIND_VIDEO: SourceKind
PIXELS_UNSPECIFIED: Pixels
PIXELS_NONE: Pixels
PIXELS_GREY: Pixels
PIXELS_COLOUR: Pixels
ENCODING_UNSPECIFIED: Encoding
ENCODING_PNG: Encoding
ENCODING_JPEG: Encoding
ENCODING_RAW: Encoding
ENCODING_H264: Encoding

class AttendRequest(_message.Message):
    __slots__ = ("hello", "frame_header", "frame_chunk")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    FRAME_HEADER_FIELD_NUMBER: _ClassVar[int]
    FRAME_CHUNK_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    frame_header: FrameHeader
    frame_chunk: bytes
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., frame_header: _Optional[_Union[FrameHeader, _Mapping]] = ..., frame_chunk: _Optional[bytes] = ...) -> None: ...

class AttendResponse(_message.Message):
    __slots__ = ("welcome", "target_batch", "frame_end")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    TARGET_BATCH_FIELD_NUMBER: _ClassVar[int]
    FRAME_END_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    target_batch: TargetBatch
    frame_end: FrameEnd
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., target_batch: _Optional[_Union[TargetBatch, _Mapping]] = ..., frame_end: _Optional[_Union[FrameEnd, _Mapping]] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("method", "weights_digest", "min_face_px", "max_face_px", "source_kind", "options", "glance_digest", "look_digest", "rolls", "ignore")
    class OptionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    METHOD_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_DIGEST_FIELD_NUMBER: _ClassVar[int]
    MIN_FACE_PX_FIELD_NUMBER: _ClassVar[int]
    MAX_FACE_PX_FIELD_NUMBER: _ClassVar[int]
    SOURCE_KIND_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    GLANCE_DIGEST_FIELD_NUMBER: _ClassVar[int]
    LOOK_DIGEST_FIELD_NUMBER: _ClassVar[int]
    ROLLS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_FIELD_NUMBER: _ClassVar[int]
    method: str
    weights_digest: str
    min_face_px: float
    max_face_px: float
    source_kind: SourceKind
    options: _containers.ScalarMap[str, float]
    glance_digest: str
    look_digest: str
    rolls: Rolls
    ignore: _containers.RepeatedCompositeFieldContainer[Polygon]
    def __init__(self, method: _Optional[str] = ..., weights_digest: _Optional[str] = ..., min_face_px: _Optional[float] = ..., max_face_px: _Optional[float] = ..., source_kind: _Optional[_Union[SourceKind, str]] = ..., options: _Optional[_Mapping[str, float]] = ..., glance_digest: _Optional[str] = ..., look_digest: _Optional[str] = ..., rolls: _Optional[_Union[Rolls, str]] = ..., ignore: _Optional[_Iterable[_Union[Polygon, _Mapping]]] = ...) -> None: ...

class Polygon(_message.Message):
    __slots__ = ("x", "y")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    x: _containers.RepeatedScalarFieldContainer[float]
    y: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, x: _Optional[_Iterable[float]] = ..., y: _Optional[_Iterable[float]] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("needs", "limits", "instance")
    NEEDS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    needs: InputNeeds
    limits: Limits
    instance: str
    def __init__(self, needs: _Optional[_Union[InputNeeds, _Mapping]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., instance: _Optional[str] = ...) -> None: ...

class InputNeeds(_message.Message):
    __slots__ = ("pixels", "halvings")
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    HALVINGS_FIELD_NUMBER: _ClassVar[int]
    pixels: Pixels
    halvings: int
    def __init__(self, pixels: _Optional[_Union[Pixels, str]] = ..., halvings: _Optional[int] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_frame_pixels", "max_chunk_bytes", "max_frames_in_flight")
    MAX_FRAME_PIXELS_FIELD_NUMBER: _ClassVar[int]
    MAX_CHUNK_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_FRAMES_IN_FLIGHT_FIELD_NUMBER: _ClassVar[int]
    max_frame_pixels: int
    max_chunk_bytes: int
    max_frames_in_flight: int
    def __init__(self, max_frame_pixels: _Optional[int] = ..., max_chunk_bytes: _Optional[int] = ..., max_frames_in_flight: _Optional[int] = ...) -> None: ...

class FrameHeader(_message.Message):
    __slots__ = ("number", "width_px", "height_px", "encoding", "payload_bytes", "key", "feedback", "pixels", "first_chunk")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    WIDTH_PX_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    FIRST_CHUNK_FIELD_NUMBER: _ClassVar[int]
    number: int
    width_px: int
    height_px: int
    encoding: Encoding
    payload_bytes: int
    key: bool
    feedback: _containers.RepeatedCompositeFieldContainer[Target]
    pixels: Pixels
    first_chunk: bytes
    def __init__(self, number: _Optional[int] = ..., width_px: _Optional[int] = ..., height_px: _Optional[int] = ..., encoding: _Optional[_Union[Encoding, str]] = ..., payload_bytes: _Optional[int] = ..., key: bool = ..., feedback: _Optional[_Iterable[_Union[Target, _Mapping]]] = ..., pixels: _Optional[_Union[Pixels, str]] = ..., first_chunk: _Optional[bytes] = ...) -> None: ...

class Target(_message.Message):
    __slots__ = ("x_px", "y_px", "size_px", "reach_px", "saliency", "roll_radians", "description")
    X_PX_FIELD_NUMBER: _ClassVar[int]
    Y_PX_FIELD_NUMBER: _ClassVar[int]
    SIZE_PX_FIELD_NUMBER: _ClassVar[int]
    REACH_PX_FIELD_NUMBER: _ClassVar[int]
    SALIENCY_FIELD_NUMBER: _ClassVar[int]
    ROLL_RADIANS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    x_px: float
    y_px: float
    size_px: float
    reach_px: float
    saliency: float
    roll_radians: float
    description: bytes
    def __init__(self, x_px: _Optional[float] = ..., y_px: _Optional[float] = ..., size_px: _Optional[float] = ..., reach_px: _Optional[float] = ..., saliency: _Optional[float] = ..., roll_radians: _Optional[float] = ..., description: _Optional[bytes] = ...) -> None: ...

class TargetBatch(_message.Message):
    __slots__ = ("frame_number", "targets")
    FRAME_NUMBER_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    frame_number: int
    targets: _containers.RepeatedCompositeFieldContainer[Target]
    def __init__(self, frame_number: _Optional[int] = ..., targets: _Optional[_Iterable[_Union[Target, _Mapping]]] = ...) -> None: ...

class FrameEnd(_message.Message):
    __slots__ = ("frame_number",)
    FRAME_NUMBER_FIELD_NUMBER: _ClassVar[int]
    frame_number: int
    def __init__(self, frame_number: _Optional[int] = ...) -> None: ...
