"""A real terminal: a tmux server of the test's own."""

import contextlib
import os
import shlex

from harness import run, wait_until


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words):
        environment = {**os.environ, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        return run("tmux", "-f", os.devnull, "-S", self.socket, *words, env=environment).stdout

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def lines(self):
        return self.tmux("capture-pane", "-p").splitlines()

    def wait(self, test):
        """Returns the screen's lines, once they pass."""
        try:
            return wait_until(lambda: test(lines := self.lines()) and lines, 60, 0.05)
        except AssertionError:
            raise AssertionError("\n".join(self.lines())) from None

    def wait_for(self, text):
        return self.wait(lambda lines: text in "\n".join(lines))


@contextlib.contextmanager
def terminal(folder, *command):
    """When the command ends, its exit status is printed."""
    opened = Terminal(folder / "tmux")
    script = f'{shlex.join(map(str, command))}; echo "status $?"; read -r _'
    opened.tmux("new-session", "-d", "-x", 100, "-y", 24, "-c", folder, script)
    try:
        yield opened
    finally:
        opened.tmux("kill-server")
