import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.executors.log_times import LogTimes, times_at

EPOCH = 1_800_000_000


def write(folder, lengths):
    log_times = LogTimes(str(folder))
    for second, length in enumerate(lengths):
        log_times.observe(length, second, EPOCH + second)


def test_growth_is_recorded_at_most_once_a_second_and_at_the_end(tmp_path):
    log_times = LogTimes(str(tmp_path))
    for secs, length in [(0, 0), (0.1, 10), (0.5, 20), (1.0, 20), (1.1, 20), (9, 20), (9.1, 30)]:
        log_times.observe(length, secs, EPOCH + secs)
    log_times.observe(35, 9.2, EPOCH + 9.2, last=True)
    assert (tmp_path / "out.times").read_text().splitlines() == [
        "10 2027-01-15T08:00:00.100Z",
        "20 2027-01-15T08:00:01.100Z",
        "30 2027-01-15T08:00:09.100Z",
        "35 2027-01-15T08:00:09.200Z",
    ]
    times = {1: EPOCH + 0.1, 10: EPOCH + 0.1, 11: EPOCH + 1.1}
    assert times_at(str(tmp_path), [1, 10, 11, 36]) == pytest.approx(times, abs=0.001, rel=0)


def test_a_damaged_line_hides_only_the_times_that_it_may_have_held(tmp_path):
    write(tmp_path, [10, 20, 30, 40])
    path = tmp_path / "out.times"
    path.write_bytes(path.read_bytes().replace(b"10 2027", b"garbage"))
    assert times_at(str(tmp_path), [5, 15, 35]) == {35: EPOCH + 3}


def test_the_checksums_that_an_earlier_version_left_are_ignored(tmp_path):
    write(tmp_path, [10, 20])
    (tmp_path / "out.seals").write_text("0badc0de\n")
    assert times_at(str(tmp_path), [5, 15]) == {5: EPOCH, 15: EPOCH + 1}


@given(st.lists(st.binary(max_size=30) | st.just(b"10 2027-13-45T08:00:00.100Z")))
def test_any_content_can_be_read(tmp_path, lines):
    (tmp_path / "out.times").write_bytes(b"\n".join(lines))
    assert times_at(str(tmp_path), [0, 5, 15]) == {}
