"""stackweave config: one file, as people save it, and what is said of a bad one."""

import os

import pytest
from harness import STACKWEAVE, run

GOOD = """\
frequency = 49
window = 30s   ; a comment

[upload main]
format = pyroscope
url = https://profiles.example.com
token-file = /etc/stackweave/token

[rule batch-jobs]
match-namespace = batch-*
profile = off
"""


def config(tmp_path, text, *arguments, verb="show", env=None):
    path = tmp_path / "stackweave.ini"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return run(
        STACKWEAVE, "config", verb, path, *arguments, check=False, env={**os.environ, **(env or {})}
    )


def values(result):
    assert result.returncode == 0, result.stderr
    pairs = (line.split(";")[0].split("=", 1) for line in result.stdout.splitlines() if "=" in line)
    return {key.strip(): value.strip() for key, value in pairs}


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    variable = {"STACKWEAVE_FREQUENCY": "59"}
    assert values(config(tmp_path, ""))["frequency"] == "19"
    assert values(config(tmp_path, GOOD))["frequency"] == "49"
    assert values(config(tmp_path, GOOD, env=variable))["frequency"] == "59"
    assert values(config(tmp_path, GOOD, "-f", 69, env=variable))["frequency"] == "69"


def test_what_is_shown_is_a_config_with_the_same_settings(tmp_path):
    shown = config(tmp_path, GOOD)
    assert values(config(tmp_path, shown.stdout)) == values(shown)
    assert "is good" in config(tmp_path, GOOD, verb="check").stdout


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.replace("frequency", "FREQUENCY").replace("[rule", "[ Rule").replace("-file", "_file"),
        "\n\n".join(f"\t {line} " for line in GOOD.splitlines()).replace(" = ", "="),
        GOOD.replace("batch-*", '"batch-*"').replace(";", "#").rstrip(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert values(config(tmp_path, saved)) == values(config(tmp_path, GOOD))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nfrequncy = 9", ':2: unknown key "frequncy"; the nearest is frequency'),
        ("frequency = 0", ':1: frequency cannot be "0"; give a whole number from 1 to 10000'),
        ("window = 1\nwindow = 2", ":2: window is also on line 1"),
        (GOOD + "window = 5", ":12: window belongs above the first section"),
        ("[rules x]\nprofile = off", ":1: unknown section [rules x]"),
        ("[rule x]\nmatch-pod = a", ":1: [rule x]: it does nothing"),
        ("[rule x]\nmatch-runtime = perl\nprofile = off", ":2: match-runtime cannot be"),
        ("[upload x]\ntoken = s3cret", ':2: unknown key "token"; the nearest is token-file'),
        ("[upload x]\ntoken-file = s3cret", ":2: token-file must be a path"),
        ("[upload x]\nformat = otlp\nurl = https://me:s3cret@example.com", ":1: [upload x]"),
        ("frequency 19", ":1: this is neither `key = value` nor a [section]"),
        (GOOD.encode("utf-16"), ":1: this is not UTF-8 text"),
        ("\n" * 300_000, " is over 256 KiB"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_refused_with_its_line_and_no_secret(tmp_path, text, message):
    result = config(tmp_path, text, verb="check")
    assert result.returncode == 1
    assert f"stackweave.ini{message}" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert "s3cret" not in result.stderr
