"""The Grafana dashboard's queries."""

import json
from string import Template

from manual import PACKAGING

DASHBOARD = json.loads((PACKAGING / "grafana/dashboard.json").read_text())


def queries(source, **variables):
    """Those for this kind of data source, with the variables filled in."""
    panels = (panel for panel in DASHBOARD["panels"] if source in panel["datasource"]["type"])
    texts = (json.dumps(target) for panel in panels for target in panel["targets"])
    return [json.loads(Template(text).substitute(variables)) for text in texts]
