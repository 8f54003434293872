"""A run that a program puts together."""

import threading
from pathlib import Path

import cv2
import pytest

from facecue.latest import LatestQueue
from facecue.run.config import RunConfig
from facecue.run.run import Run
from facecue.run.sources import find_sources
from facecue.sinks.base import Sink
from footage import scene, write_clip


def left_half(_, result):
    return [face for face in result.faces if face.box[0] < result.width / 2]


def test_filters_come_before_events_sinks_and_saved_files():
    both, heard = scene((20, 30), (200, 30)), []
    cv2.imwrite("a.jpg", both)
    write_clip("b.mp4", [both] * 3)

    class Listener(Sink):
        def frame(self, searched):
            heard.append(len(searched.result.faces))

        def event(self, event):
            heard.append(event.kind)

        def __exit__(self, *_):
            heard.append("closed")

    sources = find_sources(["a.jpg", "b.mp4"]).sources
    config = RunConfig(sources, filters=[left_half], sinks=[lambda _: Listener()], crops=Path("c"))
    with Run(config) as run:
        assert [len(result.faces) for result in run.reports()] == [1] * 4
    assert heard == [1, "start", 1, 1, "end", "closed"]
    assert len(list(Path("c").glob("*.jpg"))) == 2


def test_only_a_producers_own_last_item_is_replaced_and_an_error_comes_last():
    def numbers_merge(old, new):
        return new if isinstance(old, int) and isinstance(new, int) else None

    def producer(*items):
        yield from items
        finished.release()
        raise LookupError

    queue, finished = LatestQueue(threading.Event(), numbers_merge), threading.Semaphore(0)
    for items in (1, 2, "kept", 3, 4), (5, 6):
        queue.feed(producer(*items), "test")
        finished.acquire()
    read = []
    with pytest.raises(LookupError):
        for item in queue.read():
            read.append(item)
    assert read == [2, "kept", 4, 6]
