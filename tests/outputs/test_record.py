from contextlib import closing
from pathlib import Path

from facecue.sinks.record import Entry, OutputRecord


def opened():
    return closing(OutputRecord(Path("record"), Path()))


def test_a_line_that_was_cut_short_costs_no_other():
    with opened() as record, record.locked():
        record.enter("a", Entry("first"))
        record.enter("b", Entry("second"))
    Path("record").write_bytes(Path("record").read_bytes()[:-9])
    with opened() as record, record.locked():
        record.enter("c", Entry("third"))
    with opened() as record:
        assert list(record.read().entries) == ["a", "c"]


def test_the_file_stays_short_and_two_writers_miss_nothing():
    with opened() as busy, opened() as idle:
        with idle.locked():
            idle.enter("early", Entry("idle"))
        for number in range(5000):
            with busy.locked():
                busy.enter("changing", Entry("busy", size=number))
        with idle.locked():
            idle.enter("late", Entry("idle"))
        with busy.locked():
            assert busy.entries == idle.entries
    assert len(busy.entries) == 3 and busy.entries["changing"].size == 4999
    assert Path("record").read_bytes().count(b"\0") < 1100
