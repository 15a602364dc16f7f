"""What the docs name must exist: pages, headings, files, options, make targets and config keys."""

import re
import textwrap

import pytest
from harness import ROOT, STACKWEAVE, run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FOLDERS = "bpf|native|orchestrator|packaging|runtimes|tests"


@pytest.fixture(params=PAGES, ids=lambda path: path.name)
def page(request):
    return request.param


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (name, anchor)
    paths = re.findall(rf"[` ]((?:{FOLDERS})/[\w./-]*[\w/])", text)
    assert [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []


def test_commands_have_the_options_that_are_shown(page):
    text = page.read_text()
    commands = "record|agent|view|diff|top|doctor"
    for command, rest in re.findall(rf"stackweave ({commands})( [^`#\n]*)", text):
        known = re.findall(r" (--?[\w-]+)", run(STACKWEAVE, command, "--help").stdout)
        assert set(re.findall(r" (--?\w[\w-]*)", rest.split(" -- ")[0])) <= set(known), rest
    rules = "".join(path.read_text() for path in (ROOT / "Makefile", *ROOT.glob("[pt]*/**/*.mk")))
    for target in re.findall(r"(?:`|sudo |^    |=\S+ )make ([a-z][\w-]*)", text, re.M):
        assert re.search(rf"^{target}:", rules, re.M), target


@pytest.mark.parametrize("name", ["agent", "upload"])
def test_example_configs_are_valid(name, tmp_path):
    text = (ROOT / f"docs/{name}.md").read_text()
    example = re.search(r"(?:^    (?:[\w-]+ = .*|\[.*\])\n+)+", text, re.M)[0]
    (tmp_path / "token").write_text("secret")
    config = tmp_path / "example.ini"
    config.write_text(textwrap.dedent(example).replace("/etc/stackweave", str(tmp_path)))
    run(STACKWEAVE, "config", "check", config)


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    linked |= set(re.findall(r"\((\w+\.md)\)", (ROOT / "docs/runtimes.md").read_text()))
    assert linked >= {path.name for path in ROOT.glob("docs/*.md")}
