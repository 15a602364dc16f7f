"""The builds of PHP that are tested, and their servers, which listen on loopback."""

import contextlib
import functools
import shutil

import matrix
from harness import (
    WORKLOADS,
    answers,
    cgroup_seconds,
    fetch,
    free_port,
    inside,
    own_cgroup,
    recording,
    run,
    started,
    wait_until,
)

FOLDER = WORKLOADS / "php"
PAGES = range(6)
OPCACHE = {"opcache.enable_cli": 1, "opcache.file_update_protection": 0}
MODES = {
    "plain": {"opcache.enable": 0},
    "opcache": {**OPCACHE, "opcache.jit_buffer_size": 0},
    "tracing-jit": {**OPCACHE, "opcache.jit_buffer_size": "16M", "opcache.jit": "tracing"},
    "function-jit": {**OPCACHE, "opcache.jit_buffer_size": "16M", "opcache.jit": "function"},
}
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        root {root};
        location / {{
            fastcgi_pass 127.0.0.1:{backend};
            include /etc/nginx/fastcgi.conf;
        }}
    }}
}}
"""
FPM_CONFIG = """
error_log = {folder}/fpm.log
[www]
listen = 127.0.0.1:{port}
pm = static
pm.max_children = 2
pm.max_requests = {requests}
"""
APACHE_CONFIG = """
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule {module} /usr/lib/apache2/modules/libphp{version}.so
ServerName localhost
Listen 127.0.0.1:{port}
User nobody
Group nogroup
PidFile {folder}/apache.pid
ErrorLog {folder}/apache.log
DocumentRoot {root}
MaxConnectionsPerChild {requests}
PHPIniDir {folder}
SetHandler application/x-httpd-php
"""


class Conda(matrix.Conda):
    def __init__(self, version):
        super().__init__(version, "php", f"php={version}")

    @property
    def headers(self):
        return self.prefix / "include/php"


class Built(matrix.System):
    """A build that no package has, such as a thread-safe one, by the path of its bin/php."""

    headers = Conda.headers


class Debian(matrix.Debian):
    def __init__(self, release, version, *packages):
        packages = packages or (f"php{version}-cli", f"libapache2-mod-php{version}")
        packages = packages[0], f"php{version}-fpm", *packages[1:]
        super().__init__(f"debian{release}", f"php{version}", release, *packages)

    @property
    def headers(self):
        package = f"{self.program}-dev"
        root = matrix.installs.cached(
            f"debian{self.release}-{package}-alone",
            lambda root: matrix.installs.unpack_debian(self.release, [package], root, "php*-dev"),
        )
        return next((root / "usr/include/php").iterdir())


DEBIAN11, DEBIAN12, DEBIAN13 = Debian(11, "7.4"), Debian(12, "8.2"), Debian(13, "8.4")


def fixture():
    others = [*map(Conda, ("7.4", "8.0", "8.1")), DEBIAN11, DEBIAN13]
    others += matrix.own_builds("PHP_BUILDS", Built)
    return matrix.fixture(default=DEBIAN12, oldest=Conda("7.3"), newest=Conda("8.5"), others=others)


@functools.cache
def version_of(php):
    words = run(*php.command(), "-n", "-r", "echo PHP_MAJOR_VERSION, ' ', PHP_MINOR_VERSION;")
    return tuple(int(word) for word in words.stdout.split())


def shows_iterating_generators(php):
    """Whether PHP's own backtrace has a generator that yields from an iterator (from 8.1)."""
    code = """
        class Numbers extends ArrayIterator { function next(): void { debug_print_backtrace(); } }
        function iterating() { yield from new Numbers([1]); }
        iterating()->next();"""
    return "iterating()" in run(*php.command(), "-n", "-r", code).stdout


def modes_of(php):
    return [mode for mode in MODES if "jit" not in mode or version_of(php) >= (8, 0)]


def write_ini(folder, version, mode, *lines):
    settings = [f"{name}={value}" for name, value in MODES[mode].items()]
    if version < (8, 5):  # from then on it is built in
        settings.append("zend_extension=opcache")
    (folder / "php.ini").write_text("\n".join([*settings, *lines, ""]))
    return "env", "PHP_INI_SCAN_DIR=", f"PHPRC={folder}"


def command(php, folder, mode="plain"):
    return *write_ini(folder, version_of(php), mode), *php.command()


def make_site(root):
    root.mkdir()
    shutil.copy(FOLDER / "site/index.php", root)
    for page in PAGES:
        text = (FOLDER / "site/page.php").read_text()
        (root / f"page_{page}.php").write_text(text.replace("NUMBER", str(page)))
    return root


def fpm(php, folder, port, requests):
    """A command that serves FastCGI, with workers that each live for that many requests."""
    if not isinstance(php, Debian):  # conda-forge has no FPM, and php-cgi forks in the same way
        pool = "PHP_FCGI_CHILDREN=2", f"PHP_FCGI_MAX_REQUESTS={requests}"
        return "env", *pool, *php.command("php-cgi"), "-b", f"127.0.0.1:{port}"
    config = folder / "fpm.conf"
    config.write_text(FPM_CONFIG.format(folder=folder, port=port, requests=requests))
    return *php.command(f"/usr/sbin/{php.program.replace('php', 'php-fpm')}"), "-FRy", config


def dokuwiki(php, folder, port, mode):
    """A command that serves Debian's DokuWiki on FPM, with its state in `folder`."""
    version = php.program.removeprefix("php")
    wiki = Debian(php.release, version, "dokuwiki")
    state = folder / "lib/dokuwiki"
    shutil.copytree(wiki.prefix.parent / "var/lib/dokuwiki", state, symlinks=True)
    # This keeps the wiki off the network.
    page = state / "data/pages/wiki/syntax.txt"
    page.write_text(page.read_text().replace("{{rss>", ""))
    (folder / "local.php").write_text("<?php $conf['dnslookups'] = $conf['updatecheck'] = 0;")
    (folder / "first.php").write_text("<?php define('DOKU_CONF', __DIR__ . '/');")

    lines = [f"extension={name}" for name in ("ctype", "xml", *["json"] * (version < "8"))]
    lines.append(f"auto_prepend_file={folder}/first.php")
    with_state = "unshare", "--mount", "sh", "-c", 'mount -n --bind "$0" /var/lib && exec "$@"'
    environment = write_ini(folder, version_of(php), mode, *lines)
    return *environment, *with_state, state.parent, *fpm(wiki, folder, port, 20)


def apache(php, folder, port, requests, root):
    version = php.program.removeprefix("php")
    module = "php7_module" if version < "8" else "php_module"
    settings = {"folder": folder, "port": port, "requests": requests, "root": root}
    config = folder / "apache.conf"
    config.write_text(APACHE_CONFIG.format(module=module, version=version, **settings))
    return *php.command("/usr/sbin/apache2"), "-DFOREGROUND", "-f", config


@contextlib.contextmanager
def nginx(folder, backend, root):
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, backend=backend, root=root))
    with started("/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"):
        wait_until(lambda: answers(port))
        yield port


def record_under_load(folder, server, port, url, wanted, seconds):
    """Records a server that is already running, for that much of its CPU time.

    On a busy machine, about the first 0.1 s of that comes before the runtime's layout is known.
    """
    outputs = "-o", folder / "profile.pb.gz"
    with own_cgroup() as cgroup, started(*inside(cgroup), *server):
        wait_until(lambda: answers(port))
        assert wanted in fetch(url)
        with recording(folder, "--cgroup", cgroup, *outputs, frequency=999) as session:
            enough = cgroup_seconds(cgroup) + seconds
            with started("wrk", "-t1", "-c2", "-d1h", "--timeout=60s", url):
                wait_until(lambda: cgroup_seconds(cgroup) > enough, 240)
            return session.stop()
