"""The tarball under systemd, on an older and a newer Debian than the one that built it."""

from pathlib import Path

import pytest
from machines import CONFIG, booted, unpacked
from manual import VERSION, build

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@pytest.mark.parametrize("release", [11, 13])
def test_the_tarball_profiles_and_survives_an_upgrade(tmp_path, release):
    installing = build("The tarball")
    with booted(tmp_path, unpacked(release)) as machine:
        machine.run(installing)
        machine.expect_mixed_profile()

        state = machine.path("/var/lib/stackweave")
        kept, text = set(state.rglob("*.pb.gz")), machine.path(CONFIG).read_text()
        agent = machine.unit("MainPID")
        assert machine.path(f"/proc/{agent}/comm").read_text() == "stackweave\n"
        machine.run(installing)
        assert machine.unit("ActiveState") == "active" and machine.unit("MainPID") != agent
        assert kept <= set(state.rglob("*.pb.gz")) and machine.path(CONFIG).read_text() == text

        fed = machine.unit("WatchdogTimestampMonotonic")
        machine.wait(lambda: machine.unit("WatchdogTimestampMonotonic") != fed)

        machine.run(f"stackweave-{VERSION}/install --remove")
        assert machine.unit("LoadState") == "not-found"
        assert [path for path in machine.path("/usr/local").rglob("*") if not path.is_dir()] == []


def test_sys_admin_is_needed_only_at_paranoid_3(tmp_path):
    with booted(tmp_path, unpacked(13)) as machine:
        addition = machine.path("/etc/systemd/system/stackweave.service.d/override.conf")
        addition.parent.mkdir()
        addition.write_text("[Service]\nCapabilityBoundingSet=~CAP_SYS_ADMIN\n")
        machine.run(build("The tarball"))
        assert "sys_admin" not in machine.unit("CapabilityBoundingSet")
        if PARANOID <= 2:
            machine.expect_mixed_profile()
        else:
            machine.wait(lambda: "no better one works" in machine.log)
