"""All that says what a run does. The command line makes one, and so can a program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from facecue.blur.looks import Look
from facecue.face import Face
from facecue.run.budget import DEFAULT_GIGABYTES
from facecue.sinks.reports import Result
from facecue.source import Kind, Source
from facecue_common.errors import SettingError

if TYPE_CHECKING:
    from facecue.sinks.base import SinkMaker

#: Gives those of a result's faces that are to go on. For pictures it may run in another process.
Filter: TypeAlias = Callable[[Source, Result], list[Face]]


@dataclass(frozen=True)
class RunConfig:
    """Sources, detector, filters and sinks. What can't be done with the sources is refused here."""

    sources: Sequence[Source]
    #: Keyword arguments for `Detector`.
    detector: Mapping[str, Any] = field(default_factory=dict)
    #: For some videos or live sources, arguments that take the place of those.
    detectors: Mapping[Source, Mapping[str, Any]] = field(default_factory=dict)
    #: For some live sources, a PEM file to trust in place of the system's authorities.
    certificates: Mapping[Source, Path] = field(default_factory=dict)
    filters: Sequence[Filter] = ()
    #: Each makes a sink for each video or live source, beside those that `out` and `crops` ask for.
    sinks: "Sequence[SinkMaker]" = ()
    #: Where copies go: annotated, or with `blur` with their faces hidden.
    out: Path | None = None
    blur: bool = False
    look: Look = field(default_factory=Look)
    #: Files beside the sources that are neither pictures nor videos, for blur's review to name.
    skipped: Sequence[str] = ()
    crops: Path | None = None
    #: The most bytes that live sources keep in `out` and `crops` together; by default, all.
    max_saved: int | None = None
    #: Whether the starts and ends of tracks are reported in place of frames.
    events: bool = False
    #: Whether to skip the pictures that an interrupted run with the same settings finished.
    resume: bool = False
    #: What the sources were found from. A run resumes even if these folders have gained files.
    names: Sequence[str] = ()
    #: The memory for all the pictures in progress.
    gigabytes: float = DEFAULT_GIGABYTES
    #: A Dask scheduler's address, and for how many seconds it may be without workers.
    cluster: str | None = None
    cluster_patience: float = 60
    #: Whether `Run.stats` must be complete, which rules out forked workers.
    stats: bool = False

    def __post_init__(self) -> None:
        if self.blur and not self.out:
            raise SettingError("--blur needs --out DIR for the blurred copies")
        if not self.blur and self.look != Look():
            raise SettingError("--look, --cover-size and --mute are for --blur")
        if self.blur and self.crops:
            raise SettingError("--crops would save the faces that --blur hides: choose one")
        if self.blur and self.live:
            raise SettingError(
                "--blur looks seconds ahead, so it takes files: record the stream first"
            )
        if self.blur and (self.events or self.sinks or self.filters):
            raise SettingError("--blur can't be combined with --events or --view, or with filters")
        if self.events and Kind.PICTURE in self.kinds:
            raise SettingError("--events reports tracks, which pictures don't have")

    @property
    def kinds(self) -> set[Kind]:
        return {source.kind for source in self.sources}

    @property
    def live(self) -> list[Source]:
        return [source for source in self.sources if source.live]


def filtered(filters: Sequence[Filter], source: Source, result: Result) -> Result:
    for keep in filters:
        result = replace(result, faces=keep(source, result))
    return result
