"""The package and the tarball, without installing them."""

import re
import shutil

import pytest
from backends import Pyroscope
from harness import ROOT, STACKWEAVE, Profile, run
from hosts import SHARES
from manual import DEB, PACKAGING, TARBALL, VERSION, build
from matrix.installs import cached, unpack_debian
from uploading import certificate, server_tls

BUNDLES = (
    "etc/ssl/certs/ca-certificates.crt",
    "etc/pki/tls/certs/ca-bundle.crt",
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "etc/ssl/ca-bundle.pem",
    "etc/ssl/cert.pem",
)


def test_lintian_finds_nothing():
    build("The Debian package")
    assert run("lintian", "--fail-on", "error,warning", DEB).stdout == ""


def test_an_unpacked_package_runs_in_place(tmp_path):
    build("The Debian package")
    run("dpkg-deb", "--extract", DEB, tmp_path)
    run(tmp_path / "usr/bin/stackweave", "record", "-o", tmp_path / "x.folded", "--", SHARES, 0.3)
    assert Profile.read(tmp_path / "x.folded").share("main", "run", "heavy") > 0


def test_the_default_configs_comments_are_valid_and_true(tmp_path):
    def show(text):
        (tmp_path / "x.ini").write_text(text)
        shown = run(STACKWEAVE, "config", "show", "-c", tmp_path / "x.ini").stdout
        return {line.split(";")[0].strip() for line in shown.splitlines()}

    text = (PACKAGING / "stackweave.ini").read_text()
    assert show(text) == show("")
    assert show("") < show(re.sub(r"^;(?=\S)", "", text, flags=re.M))


def test_each_file_names_this_version():
    paths = (
        path for top in (PACKAGING, ROOT / "docs") for path in top.rglob("*") if path.is_file()
    )
    pattern = r"(?:stackweave[:_-]|configured:|^(?:appV|v)ersion: )(\d+\.\d+\.\d+)"
    found = {
        each for path in paths for each in re.findall(pattern, path.read_text("latin-1"), re.M)
    }
    assert found == {VERSION}


@pytest.fixture
def in_musl_root(tmp_path):
    """Runs a script in a root that has busybox, musl and the unpacked tarball, and no glibc."""
    build("The tarball")
    root = tmp_path / "root"
    bare = cached("musl", lambda folder: unpack_debian(12, ["musl", "busybox-static"], folder))
    shutil.copytree(bare, root, symlinks=True)
    for name in ("proc", "sys", "dev", "tmp", "a folder"):
        (root / name).mkdir()
    run("chroot", root, "/bin/busybox", "--install", "-s", "/bin")
    run("tar", "-xf", TARBALL, "-C", root / "a folder", "--strip-components=1")
    source = ROOT / "tests/workloads/native/shares.c"
    run("musl-gcc", "-O2", "-pthread", "-o", root / "shares", source)
    mounts = "for f in proc sys dev; do mount --rbind /$f $f; done"
    command = ("unshare", "--mount", "sh", "-ec", f'{mounts}; exec chroot . sh -ec "$0"')
    environment = {"PATH": "/usr/sbin:/usr/bin"}
    return lambda script, **options: run(*command, script, cwd=root, env=environment, **options)


def test_the_tarball_runs_installs_and_goes_without_glibc(in_musl_root, tmp_path):
    root = tmp_path / "root"
    for setup, program in (("", "/a folder"), ("'/a folder/install' /opt/p;", "/opt/p")):
        in_musl_root(f"{setup} '{program}/bin/stackweave' record -o /tmp/x.folded -- /shares 0.3")
        assert Profile.read(root / "tmp/x.folded").share("heavy") > 0
    for wrong in ("relative", "'/a b'", "/one /two", "--what"):
        assert in_musl_root(f"'/a folder/install' {wrong}", check=False).returncode == 2
    in_musl_root("'/a folder/install' --remove /opt/p")
    assert [path for path in (root / "opt").rglob("*") if not path.is_dir()] == []


def test_the_tarball_finds_the_hosts_certificates(in_musl_root, tmp_path):
    own = certificate(tmp_path / "own.pem")
    etc = tmp_path / "root/etc"
    with Pyroscope(tls=server_tls(own)) as server:
        upload = f"'/a folder/bin/stackweave' record --upload {server.url} -- /shares 0.2"
        for place, trusted in [*((place, own) for place in BUNDLES), (BUNDLES[1], None)]:
            shutil.rmtree(etc, ignore_errors=True)
            bundle = tmp_path / "root" / place
            bundle.parent.mkdir(parents=True)
            shutil.copy(trusted or certificate(tmp_path / "other.pem"), bundle)
            before = server.weight
            result = in_musl_root(upload, check=False)
            assert (server.weight > before) == bool(trusted), result.stderr
        assert "not trusted" in result.stderr


def test_the_tarball_resolves_names(in_musl_root, tmp_path):
    (tmp_path / "root/etc/hosts").write_text("127.0.0.1 profiles.test\n")
    with Pyroscope() as server:
        url = server.url.replace("127.0.0.1", "profiles.test")
        in_musl_root(f"'/a folder/bin/stackweave' record --upload {url} -- /shares 0.2")
        assert server.weight > 0
