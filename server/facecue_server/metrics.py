"""What a server counts, for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.streams = Gauge("facecue_streams", "Open streams", registry=registry)
        self.ended = Counter(
            "facecue_streams_ended", "Streams ended or refused", ["code"], registry=registry
        )
        self.payload = Counter("facecue_payload_bytes", "Payload received", registry=registry)
        self.targets = Counter("facecue_targets", "Targets found", registry=registry)
        self.frames = Histogram(
            "facecue_frame_seconds",
            "From a frame's last byte to its last target",
            ["method"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.picture_calls = Gauge("facecue_picture_calls", "Pictures in hand", registry=registry)
        self.pictures = Counter(
            "facecue_pictures", "Calls for faces ended", ["transport", "code"], registry=registry
        )
        self.picture_seconds = Histogram(
            "facecue_picture_seconds",
            "Decoding a picture and finding its faces",
            registry=registry,
            buckets=_SECONDS,
        )
