import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from sluice.config import policy
from sluice.config.host_settings import read as read_host_settings
from sluice.model.errors import SluiceError
from tests.policies import policy as text_of
from tests.project import POLICY, ROOT

pytestmark = pytest.mark.quick

FULL = """\
[tests]
setup = "uv sync"
keep = [".venv"]
jobs = 2

[tasks."café"]
run = '''
make assets
make more
'''

[tasks.unit]
run = "pytest -q"
needs = ["café"]
paths = ["**/*.py"]
timeout = "10m"

[branches.main]
timeout = "1h30m"
flaky = ["unit"]
land = "squash"
"""


def test_every_setting_is_read():
    found = policy.parse(FULL.encode())

    assert (found.runner, found.setup, found.keep, found.jobs) == (
        "tasks",
        "uv sync",
        (".venv",),
        2,
    )
    assert found.tasks["unit"] == policy.TaskConfig("pytest -q", ("**/*.py",), ("café",), (), 600)
    assert found.tasks["café"].timeout is None
    assert found.branches["main"] == policy.TargetPolicy(4, 64, 5400, ("unit",), "squash")


def test_a_command_is_one_task_named_test():
    assert policy.parse(b'tests.command = "make"').tasks == {"test": policy.TaskConfig("make")}


def test_a_file_saved_on_windows_means_the_same():
    saved = policy.parse(FULL.replace("\n", "\r\n").encode("utf-8-sig"))

    assert saved._replace(source="") == policy.parse(FULL.encode())._replace(source="")


def test_this_projects_own_policy_is_sound():
    assert policy.parse((ROOT / POLICY).read_bytes()).tasks


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "`tasks` is missing"),
        ("[tests", "not valid TOML"),
        ("[tests]\r\njobs =\u00a02", "column 7); there is an invisible U+00A0 there"),
        ("[tests]\rjobs = 2", "an invisible U+000D"),
        ("[tests]\njobs =\n", "(at line 2, column 7)"),
        (text_of("jobs = '2'", a="x"), "from 1 to 1024, with no quotes"),
        ("[test]", "`test` is not a setting; the nearest is `tests`"),
        ("tests = 1", "`tests` must be a table"),
        ("tests.runner = 'bazel'", "`tests.runner` must be one of"),
        ("tests.runner = 'command'", "`tests.command` is missing"),
        (text_of("command = 'x'", a="x"), "`tasks` is not used by the command runner"),
        (text_of("jobs = true", a="x"), "`tests.jobs` must be a whole number"),
        (text_of("copy = ['../.env']", a="x"), "`tests.copy` has '../.env'"),
        (text_of("copy = ['/etc/hosts']", a="x"), "`tests.copy` has '/etc/hosts'"),
        (text_of("keep = '.venv'", a="x"), "`tests.keep` must be a list of strings"),
        (text_of(main="timeout = 45", a="x"), "`branches.main.timeout` must be a duration"),
        (text_of(main="flaky = ['b']", a="x"), "the nearest is `a`"),
        (text_of(a={"run": "x", "timeout": "0s"}), "`tasks.a.timeout` must be a duration"),
        (text_of(a={"run": " "}), "`tasks.a.run` must be a string, and not an empty one"),
        (text_of(a={"run": "x", "after": ["a"]}), "a → a"),
        (text_of(a={"run": "x", "paths": ["./src"]}), "`tasks.a.paths` has './src'"),
        (text_of(setup="x"), "`tasks.setup` is a name that sluice's reports use"),
        (text_of(**{"a\x1b": "x"}), "`tasks.a\\x1b` needs a name"),
        pytest.param(text_of(**{f"t{n}": "x" for n in range(1001)}), "more than 1000", id="many"),
        pytest.param("#" * 300_000, "over the limit of 256 KiB", id="long"),
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(SluiceError) as raised:
        policy.parse(text.encode())
    assert said in raised.value.message


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("a." * 16 + "a = 1", id="just over"),
        pytest.param("a." * 100_000 + "a = 1", id="key"),
        pytest.param("[branches.main.timeout." + "a." * 3000 + "a]", id="table"),
        pytest.param("[[" + "\"#\" . '=' . " * 3000 + "a]]", id="quoted"),
        pytest.param("a = {" + "a." * 3000 + "a = 1}", id="inline key"),
        pytest.param("a = " + "{a = " * 17 + "1" + "}" * 17, id="inline tables"),
        pytest.param('a = ["""x"""", ' + "'" * 7 + ", {" + "a." * 3000 + "a = 1}]", id="quotes"),
    ],
)
def test_deep_nesting_is_refused_in_either_file(line, host_settings):
    host_settings(text := f"# one\n{line}\n")
    for read in (lambda: policy.parse(text.encode()), read_host_settings):
        with pytest.raises(SluiceError, match="line 2 is nested too deeply; the limit is 16"):
            read()


def test_nesting_at_the_limit_is_judged_like_any_other_value():
    value = ("{" + "a." * 15 + "a = ") * 16 + "1" + "}" * 16
    with pytest.raises(SluiceError, match="timeout` must be a duration"):
        policy.parse(text_of(main=f"timeout = {value}", a="x").encode())


@pytest.mark.parametrize("quote", ['"', "'", '"' * 3, "'" * 3])
def test_what_strings_and_comments_hold_is_not_nesting(quote):
    noise = "a.[{" * 20
    inner = f"\n{quote[:2]} {noise}" if len(quote) == 3 else ""
    escape = '\\"' if '"' in quote else "\\"
    text = f"# it's {noise}\ntests.command = {quote}{noise}{inner}{escape}{quote} # {noise}\n"
    assert policy.parse(text.encode()).tasks["test"].run == noise + inner + escape[-1]


def test_another_encoding_is_named_with_its_line():
    with pytest.raises(SluiceError, match="line 6 is not UTF-8"):
        policy.parse(FULL.encode("latin-1"))


@given(st.text(r"a/*?[]!\#.^- ", max_size=8))
def test_any_pattern_that_is_let_through_can_be_matched(pattern):
    with contextlib.suppress(SluiceError):
        found = policy.parse(text_of(a={"run": "x", "paths": [pattern]}).encode())
        assert GitIgnoreSpec.from_lines(found.tasks["a"].paths).match_file("z") in (True, False)
