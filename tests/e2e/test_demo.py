"""The demo shows every runtime."""

import pytest
from harness import ROOT, Profile, run
from workload_list import DEMO

PACE = ("-d", 4, "-f", 299)


@pytest.mark.alone
def test_the_demo(tmp_path):
    page, folded = tmp_path / "demo.html", tmp_path / "demo.folded"
    result = run(ROOT / "tests/demo/run", *PACE, "-o", page, "-o", folded, timeout=600)
    profile = Profile.read(folded, result.stderr)
    profile.expect_whole()
    for workload in DEMO:
        assert profile.share(workload.frame) > 20 / len(DEMO), f"{workload.name}\n{profile}"
    assert "Self" in result.stdout + result.stderr
    assert "<html" in page.read_text()
