"""The dashboard's profile queries, against a real Pyroscope: PYROSCOPE=/path/to/pyroscope."""

import contextlib
import os
import time

from dashboard import DASHBOARD, queries
from harness import client, started, wait_until
from test_real_backends import FLAGS, PYROSCOPE_URL, Servers, only_loopback, post  # noqa: F401
from uploading import Agent, made_up

PODS = {"cart-0": "cart", "cart-1": "cart", None: "backup"}


def ask(method, **query):
    now = int(time.time() * 1000)
    times = {"start": now - 3000_000, "end": now + 60_000}
    return post(f"{PYROSCOPE_URL}/querier.v1.QuerierService/{method}", times | query)


def groups(query):
    kept = {name: query[name] for name in ("labelSelector", "groupBy")}
    reply = ask("SelectSeries", profileTypeID=query["profileTypeId"], step=15, **kept)
    labels = (
        {pair["name"]: pair["value"] for pair in s["labels"]} for s in reply.get("series", [])
    )
    return {each.get(query["groupBy"][0]) for each in labels}


def is_ready():
    with contextlib.suppress(OSError):
        return client.open(f"{PYROSCOPE_URL}/ready", timeout=5).status == 200


def test_services_lead_to_pods_and_pods_to_a_flame_graph(tmp_path):
    agent = Agent(tmp_path)
    windows = (
        made_up(age=60 + i, service=service, **({"pod": pod} if pod else {}))
        for i, (pod, service) in enumerate(PODS.items())
    )
    agent.add("main", None, *windows, url=PYROSCOPE_URL)
    with started(os.environ["PYROSCOPE"], *FLAGS, cwd=tmp_path, env={}):
        wait_until(is_ready, 120, 0.2)
        with agent.running():
            agent.wait_for_queue("main")
        services, pods, flames = queries("pyroscope", service="cart", pod="cart-1", host=".*")
        assert groups(services) >= {"cart", "backup"}
        assert groups(pods) == {"cart-0", "cart-1"}
        assert flames["profileTypeId"] == services["profileTypeId"]
        without_pods = queries("pyroscope", service="backup", pod="", host=".*")[-1]
        for query in flames, without_pods:
            assert Servers.from_pyroscope(query["labelSelector"][1:-1]) == {("main", "work"): 10**7}
        (variable,) = (each for each in DASHBOARD["templating"]["list"] if each["type"] == "query")
        assert {"cart", "backup"} <= set(
            ask("LabelValues", name=variable["query"]["labelName"])["names"]
        )
