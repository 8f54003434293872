"""One thing that a run reads."""

import enum
from dataclasses import dataclass

from facecue.video.addresses import public_name


class Kind(enum.Enum):
    PICTURE = enum.auto()
    VIDEO = enum.auto()
    #: A camera or a URL. A URL that turns out to be a whole file is read as a `VIDEO`.
    LIVE = enum.auto()


@dataclass(frozen=True, slots=True)
class Source:
    #: The path, URL or camera index. A URL may hold a password: print `name` instead.
    location: str
    kind: Kind
    #: Where this source's outputs go inside an output folder; no two of a run's sources share one.
    output: str
    #: A name to report in place of the location.
    label: str = ""

    @property
    def name(self) -> str:
        """The label, or the location without any part of a URL that may be a secret."""
        return self.label or public_name(self.location)

    @property
    def live(self) -> bool:
        """Whether frames come at their own pace, so that those not taken in time are skipped."""
        return self.kind is Kind.LIVE
