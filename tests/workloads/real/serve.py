"""serve.py NAME SECONDS: runs one of Debian's servers under load, on loopback.

Prints a line once the server answers.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import answers, free_port

HERE = Path(__file__).resolve().parent
NGINX_CONFIG = """
daemon off;
worker_processes 2;
pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    gzip on; gzip_types *;
    server { listen 127.0.0.1:PORT; root /usr/share/common-licenses; index BSD; }
}
"""


def wrk(port):
    return ["wrk", "-t1", "-c8", "-d1h", "-H", "Accept-Encoding: gzip", f"http://127.0.0.1:{port}/"]


def redis(port, folder):
    server = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    load = ["redis-benchmark", "-p", str(port), "-q", "-l", "-n", "20000", "-P", "8", "-r", "9999"]
    return server, [*load, "-t", "set,get,incr,sadd,hset,zadd,lrange_100,mset"]


def nginx(port, folder):
    (folder / "nginx.conf").write_text(NGINX_CONFIG.replace("PORT", str(port)))
    return ["/usr/sbin/nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"], wrk(port)


def gunicorn(port, folder, application="shop"):
    server = ["/usr/bin/python3", "-B", "/usr/bin/gunicorn", "--log-level", "warning", "-w", "2"]
    return [*server, "-b", f"127.0.0.1:{port}", "--pythonpath", str(HERE), application], wrk(port)


def django(port, folder):
    return gunicorn(port, folder, "catalogue")


def uwsgi(port, folder):
    """The second application, which gets the load, runs in an interpreter of its own."""
    server = ["env", "PYTHONDONTWRITEBYTECODE=1", "uwsgi-core", "--plugin", "python3"]
    server += ["--http-socket", f"127.0.0.1:{port}"]
    server += ["--master", "--workers", "2", "--threads", "2", "--die-on-term", "--disable-logging"]
    mounts = ["--mount", f"/idle={HERE}/shop.py", "--mount", f"/={HERE}/shop.py"]
    return [*server, "--manage-script-name", *mounts], wrk(port)


def puma(port, folder):
    server = ["/usr/bin/puma", "--silent", "-e", "production", "-w", "2", "-t", "4:4", "--preload"]
    return [*server, "-b", f"tcp://127.0.0.1:{port}", str(HERE.parent / "ruby/shop.ru")], wrk(port)


SERVERS = {server.__name__: server for server in (redis, nginx, gunicorn, django, uwsgi, puma)}


@contextlib.contextmanager
def running(command, folder):
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def main(name, seconds):
    port = free_port()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        server, load = SERVERS[name](port, folder)
        with running(server, folder) as process:
            while not answers(port):
                if process.poll() is not None:
                    sys.exit(f"{name} did not start")
                time.sleep(0.05)
            with running(load, folder):
                print("serving", flush=True)
                time.sleep(float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
