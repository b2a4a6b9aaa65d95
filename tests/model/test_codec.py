"""Records that a later version wrote still open, and damage is told from absence."""

import json

import pytest

from sluice.executors.folder import RESULTS, RunFolder
from sluice.model.codec import decode
from sluice.model.records import Failure
from sluice.model.results import TaskResult


def test_an_unknown_field_is_ignored_and_a_missing_one_is_an_error():
    fields = {"cause": "target", "task": "unit", "tail": "", "ahead": [1], "tests": ["later"]}

    assert decode(Failure, fields) == Failure("target", "unit", "", (1,))
    with pytest.raises(TypeError):
        decode(Failure, {"cause": "target"})


def test_a_result_with_a_new_field_is_read_and_a_damaged_one_is_reported(tmp_path):
    folder = RunFolder(str(tmp_path))
    line = {"format": 1, "task": "a", "state": "failed", "began": 2, "secs": 3, "tests": []}
    (tmp_path / RESULTS).write_text(json.dumps(line) + '\n{"still being written')

    assert (folder.results(100), folder.damaged) == ([TaskResult("a", "failed", 102, 3)], set())

    with open(tmp_path / RESULTS, "a") as file:
        file.write("\n")
    assert (len(folder.results()), folder.damaged) == (1, {RESULTS})
