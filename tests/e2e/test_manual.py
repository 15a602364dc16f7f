"""The man page and the completions, as they are installed."""

import re

import pytest
from harness import ROOT, STACKWEAVE, run
from terminal import terminal

COMMANDS = re.findall(r"^  (\w+) ", run(STACKWEAVE, "--help").stdout, re.MULTILINE)
# This one has another program's flags, which only its own help lists.
WITH_OUR_OPTIONS = [command for command in COMMANDS if command != "gprofiler"]


def flags_of(command):
    help_text = run(STACKWEAVE, command, "--help").stdout
    return re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help_text, re.MULTILINE)


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    staging = tmp_path_factory.mktemp("installed")
    run("make", "-C", ROOT, "install", f"DESTDIR={staging}")
    return staging / "usr/local/share"


def test_the_man_page_has_every_command_and_option(share):
    result = run("groff", "-man", "-Tascii", "-P-cbou", "-ww", share / "man/man1/stackweave.1")
    assert result.stderr == "" and "@" not in result.stdout
    assert {"record", "agent", "view", "diff", "top"} <= set(COMMANDS)
    for command in COMMANDS:
        assert f"stackweave {command} [OPTION...]" in result.stdout
    for command in WITH_OUR_OPTIONS:
        assert set(flags_of(command)) <= set(re.findall(r"--[\w-]+", result.stdout))
    assert "samples a second on each CPU (19)" in result.stdout


TYPED = {
    "stackweave vi\t": "stackweave view ",
    "stackweave gp\t": "stackweave gprofiler ",
    "stackweave view --sin\t": "stackweave view --since",
    "stackweave view befo\t": "stackweave view before.html ",
    "stackweave diff before.html -o befo\t": "-o before.html ",
    "stackweave agent --log-format j\t": "--log-format json ",
    "stackweave agent --profile=opt\t": "--profile=opt-in ",
    "stackweave agent --state-dir be\t": "--state-dir berth/",
    "stackweave config ch\t": "stackweave config check ",
    "stackweave record -d 1 -- sha512\t": "-- sha512sum ",
}
SHELLS = {
    "bash": (["--norc"], ". {share}/bash-completion/completions/stackweave"),
    "zsh": (["-f"], "fpath+={share}/zsh/site-functions; autoload compinit; compinit -u -D"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(share, tmp_path, shell):
    (tmp_path / "before.html").touch()
    (tmp_path / "berth").mkdir()
    flags, setup = SHELLS[shell]
    with terminal(tmp_path, "env", "HISTFILE=", shell, *flags) as screen:
        screen.keys(setup.format(share=share) + "; echo ready$((1 + 1))", "Enter")
        screen.wait_for("ready2")
        for typed, wanted in TYPED.items():
            screen.keys("C-u", "C-l", typed + "X")
            screen.wait_for(wanted)


def test_bash_offers_each_commands_own_options(share):
    script = (
        '. "$0"; COMP_WORDS=(stackweave "$1" -); COMP_CWORD=2; _stackweave; echo ${COMPREPLY[*]}'
    )
    for command in WITH_OUR_OPTIONS:
        completion = share / "bash-completion/completions/stackweave"
        assert run("bash", "-c", script, completion, command).stdout.split() == flags_of(command)
