"""The dashboard's health queries, against a real Prometheus that scrapes an agent."""

import contextlib
import json
import urllib.parse

from backends import Pyroscope
from dashboard import queries
from harness import client, free_port, started
from matrix.installs import conda_prefix
from uploading import LIGHT, Agent


def test_each_health_query_has_an_answer(tmp_path):
    agent, address = Agent(tmp_path, frequency=199), f"127.0.0.1:{free_port()}"
    job = {"job_name": "stackweave", "static_configs": [{"targets": [agent.settings["listen"]]}]}
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    prometheus = conda_prefix("prometheus") / "bin/prometheus", f"--web.listen-address={address}"

    def answer(expression):
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
        with contextlib.suppress(OSError):
            return json.load(client.open(url, timeout=30))["data"]["result"]

    expressions = [query["expr"] for query in queries("prometheus", __rate_interval="1m")]
    assert expressions
    with Pyroscope() as server, started(*prometheus, cwd=tmp_path, env={}):
        agent.add("main", server)
        with agent.running(target=LIGHT):
            for expression in expressions:
                print(expression)
                agent.wait(lambda expression=expression: answer(expression))
