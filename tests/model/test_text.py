import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.git.process import GitError, git
from sluice.model import durations, text

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("secs", "elapsed", "rough", "limit"),
    [
        (-3, "0s", "0s", None),
        (40.9, "40s", "40s", "40s"),
        (90, "1m30s", "1m", "1m30s"),
        (180, "3m00s", "3m", "3m"),
        (1503, "25m03s", "25m", "25m03s"),
        (3600, "1h00m", "1h00m", "1h"),
        (3780, "1h03m", "1h03m", "1h03m"),
    ],
)
def test_durations(secs, elapsed, rough, limit):
    assert (durations.elapsed(secs), durations.rough(secs)) == (elapsed, rough)
    assert limit in (None, durations.limit(secs))


@given(st.integers(1, 9999 * 3600))
def test_a_limit_reads_back_exactly(secs):
    assert durations.parse(durations.limit(secs)) == secs


@given(st.text("0123456789hms٣ .-\n", max_size=12))
def test_any_text_is_a_positive_duration_or_is_refused(written):
    try:
        secs = durations.parse(written)
    except ValueError as error:
        secs = "like 90s" in str(error)
    assert secs > 0


def test_instants_round_as_a_whole():
    assert durations.rfc3339(59.9996) == "1970-01-01T00:01:00.000Z"


@given(st.text(st.sampled_from("\x1b[];0m1\x07\x9b\r\n\t\0a\u202e\udcff")))
def test_no_output_has_a_say_over_the_terminal(output):
    assert text.one_line(output).isprintable()
    assert text.joined_lines(output).isprintable()
    assert text.plain(output).replace("\n", "").isprintable()


def test_colours_alone_can_be_kept():
    line = "50%\r\x1b]0;title\x07\x1b[31mred\x1b[2J"
    assert (text.plain(line), text.with_colours(line)) == ("red", "\x1b[31mred\x1b[0m")


def test_every_kind_of_space_is_kept_and_what_steers_a_terminal_is_not():
    spaces = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c) == "Zs")
    assert text.one_line(spaces) == text.plain(spaces) == spaces
    steering = "\u2009\u202e\u2066\u200f\u200b\u2028\x85\x1c"
    assert text.plain(steering) == "\u2009" + r"\u202e\u2066\u200f\u200b\u2028\x85\x1c"


def test_an_answer_of_several_lines_is_quoted_as_one():
    said = "error: in the way:\r\n\ta\n\t\x1b[31mb\u202e\n\nMove them.\nAborting\n"
    assert text.joined_lines(said) == r"error: in the way: a; b\u202e; Move them. Aborting"
    assert text.joined_lines("\n") == ""


def test_gits_own_words_are_one_line(project):
    with pytest.raises(GitError) as raised:
        git(str(project.path), "log", "nothing")
    assert "working tree. Use '--' to separate" in raised.value.stderr
    assert text.one_line(raised.value.message) == raised.value.message
