"""Loopback servers that accept any upload. Each yields its port, and adds to a list of Uploads."""

import contextlib
import http.server
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field


@dataclass
class Upload:
    body: bytes
    at: float = field(default_factory=time.time)


@contextlib.contextmanager
def over_http(uploads):
    class Sink(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            uploads.append(Upload(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.socket.shutdown(socket.SHUT_RDWR)  # wakes the thread
            server.shutdown()


@contextlib.contextmanager
def over_grpc(uploads):
    import grpc  # `make test` runs the benchmark without this package

    def keep(body, _):
        uploads.append(Upload(body))
        return b""

    class Sink(grpc.GenericRpcHandler):
        def service(self, _):
            return grpc.unary_unary_rpc_method_handler(keep)

    options = [("grpc.max_receive_message_length", -1)]
    server = grpc.server(ThreadPoolExecutor(1), [Sink()], options=options)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(None).wait()
