"""What a real Pyroscope and Collector make of doctor's empty uploads. See docs/doctor.md."""

import os

from test_doctor import doctor
from test_real_backends import COLLECTOR_URL, PYROSCOPE_URL, Servers, only_loopback  # noqa: F401
from uploading import Agent


def test_right_and_wrong_formats(tmp_path):
    agent = Agent(tmp_path)
    agent.add("pyroscope", None, url=PYROSCOPE_URL)
    agent.add("otlp", None, format="otlp", url=COLLECTOR_URL)
    agent.add("otlp-to-pyroscope", None, format="otlp", url=PYROSCOPE_URL)
    agent.add("mixed-up", None, url=COLLECTOR_URL)
    with Servers(tmp_path) as servers:
        servers.start()
        found = doctor("-p", os.getpid(), "-c", agent.write_config())["backends"]
    assert [finding["status"] for finding in found] == ["ok", "ok", "ok", "problem"], found
