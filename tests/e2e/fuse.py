"""A FUSE server of a few read-only files, which can be told to stop answering."""

import errno
import os
import select
import stat
import struct
import threading
import time

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 17, 18, 25, 26
INTERRUPT, BATCH_FORGET = 36, 42
EVERYTHING = range(64)
HEADER = struct.Struct("<IIQQ16x")
ROOT_NODE, KEEP_CACHE = 1, 2


class FuseServer:
    """Takes each request that it stalls, the worst case: the kernel lets no signal end that."""

    def __init__(self, host, folder, files):
        self.names = [None, None, *files]  # by node
        self.files = files
        self.stalls, self.held = (), []
        self.delays = {}  # seconds, by request
        self.has_ended = False
        self.device = os.open("/dev/fuse", os.O_RDWR)
        self.thread = threading.Thread(target=self.serve)
        folder.mkdir(parents=True, exist_ok=True)
        options = f"fd={self.device},rootmode=40755,user_id=0,group_id=0,allow_other"
        mount = "mount", "-nit", "fuse", "-o", options, "test", folder
        host.run_all(host.start(*mount, pass_fds=[self.device]))
        self.thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.has_ended = True
        self.thread.join()
        os.close(self.device)

    def serve(self):
        while not self.has_ended:
            while self.held and not self.stalls:
                self.reply(self.held.pop(0))
            if select.select([self.device], [], [], 0.1)[0]:
                request = os.read(self.device, 1 << 20)
                code = HEADER.unpack_from(request)[1]
                if code in (FORGET, BATCH_FORGET, INTERRUPT):
                    continue
                (self.held.append if code in self.stalls and code != INIT else self.reply)(request)

    def reply(self, request):
        _, code, unique, node = HEADER.unpack_from(request)
        time.sleep(self.delays.get(code, 0))
        answer = self.answer(code, node, request[HEADER.size :])
        error, body = (-answer, b"") if isinstance(answer, int) else (0, answer)
        os.write(self.device, struct.pack("<IiQ", 16 + len(body), error, unique) + body)

    def attributes(self, node):
        mode = 0o755 | (stat.S_IFDIR if node == ROOT_NODE else stat.S_IFREG)
        size = len(self.files.get(self.names[node], ""))
        return struct.pack("<QQ44xII20x", node, size, mode, 1)

    def answer(self, code, node, body):
        """Bytes, or an errno."""
        if code == LOOKUP:
            name = body.rstrip(b"\0").decode()
            if name not in self.files:
                return errno.ENOENT
            node = self.names.index(name)
            return struct.pack("<Q32x", node) + self.attributes(node)
        if code == GETATTR:
            return bytes(16) + self.attributes(node)
        if code == READ:
            offset, size = struct.unpack_from("<8xQI", body)
            return self.files[self.names[node]][offset : offset + size]
        return {
            INIT: struct.pack("<III52x", 7, 26, 1 << 17),
            OPEN: struct.pack("<8xI4x", KEEP_CACHE),
            STATFS: bytes(80),
            FLUSH: b"",
            RELEASE: b"",
        }.get(code, errno.ENOSYS)
