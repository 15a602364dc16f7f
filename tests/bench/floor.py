"""An empty BPF program on each CPU's clock: the least that any sampler can cost its targets."""

import contextlib
import ctypes
import fcntl
import os
import struct

from meters import SYS_BPF

SYS_PERF_EVENT_OPEN = 298
BPF_PROG_LOAD, BPF_PROG_TYPE_PERF_EVENT = 5, 7
PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK = 1, 0
PERF_EVENT_IOC_SET_BPF = 0x40042408
RETURN_ZERO = bytes.fromhex("b7000000000000009500000000000000")


@contextlib.contextmanager
def empty_program(frequency):
    libc = ctypes.CDLL(None, use_errno=True)
    code, licence = ctypes.create_string_buffer(RETURN_ZERO), ctypes.create_string_buffer(b"MIT")
    addresses = ctypes.addressof(code), ctypes.addressof(licence)
    load = struct.pack("IIQQ", BPF_PROG_TYPE_PERF_EVENT, 2, *addresses)
    clock = struct.pack("IIQQ", PERF_TYPE_SOFTWARE, 64, PERF_COUNT_SW_CPU_CLOCK, 10**9 // frequency)
    with contextlib.ExitStack() as stack:

        def opened(*arguments):
            fd = libc.syscall(*arguments)
            assert fd >= 0, os.strerror(ctypes.get_errno())
            stack.callback(os.close, fd)
            return fd

        program = opened(SYS_BPF, BPF_PROG_LOAD, load, len(load))
        for cpu in range(os.cpu_count()):
            event = opened(SYS_PERF_EVENT_OPEN, clock.ljust(64, b"\0"), -1, cpu, -1, 0)
            fcntl.ioctl(event, PERF_EVENT_IOC_SET_BPF, program)
        yield
