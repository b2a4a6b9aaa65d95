import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.executors.log_times import LogTimes, times_at

EPOCH = 1_800_000_000


def write(folder, lengths):
    notes = LogTimes(str(folder))
    for second, length in enumerate(lengths):
        notes.observe(length, second, EPOCH + second)
    return notes


def test_growth_is_noted_at_most_once_a_second_and_at_the_end(tmp_path):
    notes = LogTimes(str(tmp_path))
    for secs, length in [(0, 0), (0.1, 10), (0.5, 20), (1.0, 20), (1.1, 20), (9, 20), (9.1, 30)]:
        notes.observe(length, secs, EPOCH + secs)
    notes.observe(35, 9.2, EPOCH + 9.2, last=True)
    assert (tmp_path / "out.times").read_text().splitlines() == [
        "10 2027-01-15T08:00:00.100Z",
        "20 2027-01-15T08:00:01.100Z",
        "30 2027-01-15T08:00:09.100Z",
        "35 2027-01-15T08:00:09.200Z",
    ]
    times = {1: EPOCH + 0.1, 10: EPOCH + 0.1, 11: EPOCH + 1.1}
    assert times_at(str(tmp_path), [1, 10, 11, 36]) == pytest.approx(times, abs=0.001, rel=0)


def test_a_note_after_lost_ones_does_not_pass_for_an_earlier_start(tmp_path):
    notes = write(tmp_path, [10, 20])
    (tmp_path / "out.times").unlink()
    assert times_at(str(tmp_path), [5]) == {}
    notes.observe(30, 60, EPOCH + 60)
    notes.observe(40, 70, EPOCH + 70)
    assert times_at(str(tmp_path), [5, 15, 35]) == {35: EPOCH + 70}


def test_notes_without_seals_count_while_they_look_sound(tmp_path):
    write(tmp_path, [10, 20, 30, 40])
    (tmp_path / "out.seals").unlink()
    path = tmp_path / "out.times"
    path.write_bytes(path.read_bytes().replace(b"10 2027", b"garbage"))
    assert times_at(str(tmp_path), [5, 15, 35]) == {35: EPOCH + 3}


patches = st.binary(max_size=30) | st.text("0123456789\n ", max_size=2).map(str.encode)
edits = st.tuples(st.integers(0, 240), st.sampled_from([0, 1, 2, 28, 56, 999]), patches)


@settings(max_examples=200)
@given(st.lists(edits, min_size=1, max_size=3))
def test_damaged_notes_never_give_a_wrong_time(damage):
    with tempfile.TemporaryDirectory() as folder:
        write(folder, range(10, 100, 10))
        right = times_at(folder, range(0, 110, 5))
        assert len(right) == 19
        path = Path(folder, "out.times")
        content = path.read_bytes()
        for at, cut, patch in damage:
            content = content[:at] + patch + content[at + cut :]
        path.write_bytes(content)
        assert times_at(folder, range(0, 110, 5)).items() <= right.items()
