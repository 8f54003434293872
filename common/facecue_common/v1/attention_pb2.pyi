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
    ENCODING_JPEG_FILE: _ClassVar[Encoding]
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
ENCODING_JPEG_FILE: Encoding

class AttendRequest(_message.Message):
    __slots__ = ("hello", "frame_header", "frame_chunk", "source_part")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    FRAME_HEADER_FIELD_NUMBER: _ClassVar[int]
    FRAME_CHUNK_FIELD_NUMBER: _ClassVar[int]
    SOURCE_PART_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    frame_header: FrameHeader
    frame_chunk: bytes
    source_part: SourcePart
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., frame_header: _Optional[_Union[FrameHeader, _Mapping]] = ..., frame_chunk: _Optional[bytes] = ..., source_part: _Optional[_Union[SourcePart, _Mapping]] = ...) -> None: ...

class AttendResponse(_message.Message):
    __slots__ = ("welcome", "target_batch", "frame_end", "source_answers")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    TARGET_BATCH_FIELD_NUMBER: _ClassVar[int]
    FRAME_END_FIELD_NUMBER: _ClassVar[int]
    SOURCE_ANSWERS_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    target_batch: TargetBatch
    frame_end: FrameEnd
    source_answers: SourceAnswers
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., target_batch: _Optional[_Union[TargetBatch, _Mapping]] = ..., frame_end: _Optional[_Union[FrameEnd, _Mapping]] = ..., source_answers: _Optional[_Union[SourceAnswers, _Mapping]] = ...) -> None: ...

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
    __slots__ = ("needs", "limits", "instance", "described", "jpeg_files", "video_codecs")
    NEEDS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    DESCRIBED_FIELD_NUMBER: _ClassVar[int]
    JPEG_FILES_FIELD_NUMBER: _ClassVar[int]
    VIDEO_CODECS_FIELD_NUMBER: _ClassVar[int]
    needs: InputNeeds
    limits: Limits
    instance: str
    described: bool
    jpeg_files: bool
    video_codecs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, needs: _Optional[_Union[InputNeeds, _Mapping]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., instance: _Optional[str] = ..., described: bool = ..., jpeg_files: bool = ..., video_codecs: _Optional[_Iterable[str]] = ...) -> None: ...

class InputNeeds(_message.Message):
    __slots__ = ("pixels", "halvings")
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    HALVINGS_FIELD_NUMBER: _ClassVar[int]
    pixels: Pixels
    halvings: int
    def __init__(self, pixels: _Optional[_Union[Pixels, str]] = ..., halvings: _Optional[int] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_frame_pixels", "max_chunk_bytes", "max_frames_in_flight", "max_video_pixels")
    MAX_FRAME_PIXELS_FIELD_NUMBER: _ClassVar[int]
    MAX_CHUNK_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_FRAMES_IN_FLIGHT_FIELD_NUMBER: _ClassVar[int]
    MAX_VIDEO_PIXELS_FIELD_NUMBER: _ClassVar[int]
    max_frame_pixels: int
    max_chunk_bytes: int
    max_frames_in_flight: int
    max_video_pixels: int
    def __init__(self, max_frame_pixels: _Optional[int] = ..., max_chunk_bytes: _Optional[int] = ..., max_frames_in_flight: _Optional[int] = ..., max_video_pixels: _Optional[int] = ...) -> None: ...

class FrameHeader(_message.Message):
    __slots__ = ("number", "width_px", "height_px", "encoding", "payload_bytes", "key", "feedback", "pixels", "first_chunk", "orientation")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    WIDTH_PX_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    FIRST_CHUNK_FIELD_NUMBER: _ClassVar[int]
    ORIENTATION_FIELD_NUMBER: _ClassVar[int]
    number: int
    width_px: int
    height_px: int
    encoding: Encoding
    payload_bytes: int
    key: bool
    feedback: _containers.RepeatedCompositeFieldContainer[Target]
    pixels: Pixels
    first_chunk: bytes
    orientation: int
    def __init__(self, number: _Optional[int] = ..., width_px: _Optional[int] = ..., height_px: _Optional[int] = ..., encoding: _Optional[_Union[Encoding, str]] = ..., payload_bytes: _Optional[int] = ..., key: bool = ..., feedback: _Optional[_Iterable[_Union[Target, _Mapping]]] = ..., pixels: _Optional[_Union[Pixels, str]] = ..., first_chunk: _Optional[bytes] = ..., orientation: _Optional[int] = ...) -> None: ...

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

class SourcePart(_message.Message):
    __slots__ = ("format", "checkpoint", "first_frame", "packets", "payload_bytes", "first_chunk", "ended", "looks")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FRAME_FIELD_NUMBER: _ClassVar[int]
    PACKETS_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    FIRST_CHUNK_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    LOOKS_FIELD_NUMBER: _ClassVar[int]
    format: VideoFormat
    checkpoint: Checkpoint
    first_frame: int
    packets: _containers.RepeatedCompositeFieldContainer[Packet]
    payload_bytes: int
    first_chunk: bytes
    ended: bool
    looks: _containers.RepeatedCompositeFieldContainer[Look]
    def __init__(self, format: _Optional[_Union[VideoFormat, _Mapping]] = ..., checkpoint: _Optional[_Union[Checkpoint, _Mapping]] = ..., first_frame: _Optional[int] = ..., packets: _Optional[_Iterable[_Union[Packet, _Mapping]]] = ..., payload_bytes: _Optional[int] = ..., first_chunk: _Optional[bytes] = ..., ended: bool = ..., looks: _Optional[_Iterable[_Union[Look, _Mapping]]] = ...) -> None: ...

class VideoFormat(_message.Message):
    __slots__ = ("codec", "configuration", "width_px", "height_px", "tick_seconds", "origin_seconds", "frames_a_second", "pixel_shape", "codec_pixel_shape", "crop_px", "orientation", "colour_primaries", "transfer_characteristics", "matrix_coefficients", "colour_range", "chroma_location", "field_order", "reorder_frames", "codec_tag")
    CODEC_FIELD_NUMBER: _ClassVar[int]
    CONFIGURATION_FIELD_NUMBER: _ClassVar[int]
    WIDTH_PX_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    TICK_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FRAMES_A_SECOND_FIELD_NUMBER: _ClassVar[int]
    PIXEL_SHAPE_FIELD_NUMBER: _ClassVar[int]
    CODEC_PIXEL_SHAPE_FIELD_NUMBER: _ClassVar[int]
    CROP_PX_FIELD_NUMBER: _ClassVar[int]
    ORIENTATION_FIELD_NUMBER: _ClassVar[int]
    COLOUR_PRIMARIES_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_CHARACTERISTICS_FIELD_NUMBER: _ClassVar[int]
    MATRIX_COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    COLOUR_RANGE_FIELD_NUMBER: _ClassVar[int]
    CHROMA_LOCATION_FIELD_NUMBER: _ClassVar[int]
    FIELD_ORDER_FIELD_NUMBER: _ClassVar[int]
    REORDER_FRAMES_FIELD_NUMBER: _ClassVar[int]
    CODEC_TAG_FIELD_NUMBER: _ClassVar[int]
    codec: str
    configuration: bytes
    width_px: int
    height_px: int
    tick_seconds: float
    origin_seconds: float
    frames_a_second: Ratio
    pixel_shape: Ratio
    codec_pixel_shape: Ratio
    crop_px: _containers.RepeatedScalarFieldContainer[int]
    orientation: int
    colour_primaries: int
    transfer_characteristics: int
    matrix_coefficients: int
    colour_range: int
    chroma_location: int
    field_order: int
    reorder_frames: int
    codec_tag: str
    def __init__(self, codec: _Optional[str] = ..., configuration: _Optional[bytes] = ..., width_px: _Optional[int] = ..., height_px: _Optional[int] = ..., tick_seconds: _Optional[float] = ..., origin_seconds: _Optional[float] = ..., frames_a_second: _Optional[_Union[Ratio, _Mapping]] = ..., pixel_shape: _Optional[_Union[Ratio, _Mapping]] = ..., codec_pixel_shape: _Optional[_Union[Ratio, _Mapping]] = ..., crop_px: _Optional[_Iterable[int]] = ..., orientation: _Optional[int] = ..., colour_primaries: _Optional[int] = ..., transfer_characteristics: _Optional[int] = ..., matrix_coefficients: _Optional[int] = ..., colour_range: _Optional[int] = ..., chroma_location: _Optional[int] = ..., field_order: _Optional[int] = ..., reorder_frames: _Optional[int] = ..., codec_tag: _Optional[str] = ...) -> None: ...

class Ratio(_message.Message):
    __slots__ = ("numerator", "denominator")
    NUMERATOR_FIELD_NUMBER: _ClassVar[int]
    DENOMINATOR_FIELD_NUMBER: _ClassVar[int]
    numerator: int
    denominator: int
    def __init__(self, numerator: _Optional[int] = ..., denominator: _Optional[int] = ...) -> None: ...

class Packet(_message.Message):
    __slots__ = ("size_bytes", "pts_ticks", "dts_ticks", "duration_ticks", "key", "hidden", "configuration")
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    PTS_TICKS_FIELD_NUMBER: _ClassVar[int]
    DTS_TICKS_FIELD_NUMBER: _ClassVar[int]
    DURATION_TICKS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    CONFIGURATION_FIELD_NUMBER: _ClassVar[int]
    size_bytes: int
    pts_ticks: int
    dts_ticks: int
    duration_ticks: int
    key: bool
    hidden: bool
    configuration: bytes
    def __init__(self, size_bytes: _Optional[int] = ..., pts_ticks: _Optional[int] = ..., dts_ticks: _Optional[int] = ..., duration_ticks: _Optional[int] = ..., key: bool = ..., hidden: bool = ..., configuration: _Optional[bytes] = ...) -> None: ...

class Look(_message.Message):
    __slots__ = ("key", "feedback", "feedback_width_px", "feedback_height_px", "newest")
    KEY_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_WIDTH_PX_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_HEIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIELD_NUMBER: _ClassVar[int]
    key: bool
    feedback: _containers.RepeatedCompositeFieldContainer[Target]
    feedback_width_px: int
    feedback_height_px: int
    newest: bool
    def __init__(self, key: bool = ..., feedback: _Optional[_Iterable[_Union[Target, _Mapping]]] = ..., feedback_width_px: _Optional[int] = ..., feedback_height_px: _Optional[int] = ..., newest: bool = ...) -> None: ...

class SourceAnswers(_message.Message):
    __slots__ = ("frames", "packets_decoded", "ended", "problem", "damaged_packets")
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    PACKETS_DECODED_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_PACKETS_FIELD_NUMBER: _ClassVar[int]
    frames: _containers.RepeatedCompositeFieldContainer[SourceFrame]
    packets_decoded: int
    ended: bool
    problem: str
    damaged_packets: int
    def __init__(self, frames: _Optional[_Iterable[_Union[SourceFrame, _Mapping]]] = ..., packets_decoded: _Optional[int] = ..., ended: bool = ..., problem: _Optional[str] = ..., damaged_packets: _Optional[int] = ...) -> None: ...

class SourceFrame(_message.Message):
    __slots__ = ("number", "time_seconds", "duration_seconds", "width_px", "height_px", "orientation", "pixel_shape", "targets", "damaged_packets", "concealed", "checkpoint")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DURATION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    WIDTH_PX_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    ORIENTATION_FIELD_NUMBER: _ClassVar[int]
    PIXEL_SHAPE_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_PACKETS_FIELD_NUMBER: _ClassVar[int]
    CONCEALED_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    number: int
    time_seconds: float
    duration_seconds: float
    width_px: int
    height_px: int
    orientation: int
    pixel_shape: Ratio
    targets: _containers.RepeatedCompositeFieldContainer[Target]
    damaged_packets: int
    concealed: bool
    checkpoint: Checkpoint
    def __init__(self, number: _Optional[int] = ..., time_seconds: _Optional[float] = ..., duration_seconds: _Optional[float] = ..., width_px: _Optional[int] = ..., height_px: _Optional[int] = ..., orientation: _Optional[int] = ..., pixel_shape: _Optional[_Union[Ratio, _Mapping]] = ..., targets: _Optional[_Iterable[_Union[Target, _Mapping]]] = ..., damaged_packets: _Optional[int] = ..., concealed: bool = ..., checkpoint: _Optional[_Union[Checkpoint, _Mapping]] = ...) -> None: ...

class Checkpoint(_message.Message):
    __slots__ = ("packet", "state")
    PACKET_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    packet: int
    state: bytes
    def __init__(self, packet: _Optional[int] = ..., state: _Optional[bytes] = ...) -> None: ...
