"""A file system that does not answer costs only the names of its own files, until it does."""

import os
import signal

import fuse
from harness import WORKLOADS, children_of, cpu_seconds, descriptors_of, run, wait_until
from hosts import SHARES
from native_programs import compile_c
from test_faults import bpf_object_exists, bpf_objects_of

CONFIG = "frequency = 199\nwindow = 1\ncpu-budget = 100\n"
ON_ONE_CPU = "taskset", "-c", min(os.sched_getaffinity(0))
MORE_THAN_THE_WORKERS = 10


def pid_of(process):
    """Of what Host.start() ran, once that has been busy for a while."""
    [pid] = wait_until(lambda: children_of(process.pid))
    wait_until(lambda: cpu_seconds(pid) > 0.03)
    return pid


def await_samples(host, process, *names):
    """Waits for the history to have samples of the process, with these frames."""

    def find():
        samples = (sample for window in host.windows() for sample in window.samples)
        own = [sample for sample in samples if sample.labels["process"] == process]
        return own if any(set(names) <= set(sample.names) for sample in own) else None

    try:
        return wait_until(find, interval=0.3)
    except AssertionError:
        raise AssertionError(f"no {names} in {process}\n{host.log}") from None


def expect_others_to_go_on(host):
    """The second needs a helper that has yet to be started."""
    host.burn(0.3, name="healthy")
    host.start("/usr/bin/python3", "-B", WORKLOADS / "python/shares.py", 0.5)
    await_samples(host, "healthy", "main", "run", "heavy")
    await_samples(host, "python3", "Py_BytesMain", "heavy_[p]")


def test_libraries_on_many_stalled_mounts(host, tmp_path):
    loader = compile_c(tmp_path / "loader", "loader.c")
    files = {"plugin.so": compile_c(tmp_path / "so", "plugin.c", "-shared", "-fPIC").read_bytes()}
    servers = []
    for number in range(MORE_THAN_THE_WORKERS):
        folder = tmp_path / f"mount{number}"
        servers.append(host.stack.enter_context(fuse.FuseServer(host, folder, files)))
        for _ in range(2):
            target = pid_of(host.start(*ON_ONE_CPU, loader, 600, folder / "plugin.so"))
    for server in servers:
        server.stalls = fuse.EVERYTHING
    host.start_agent(CONFIG)
    wait_until(lambda: all(server.held for server in servers))

    expect_others_to_go_on(host)
    assert not any("inner" in s.names for s in await_samples(host, "loader", "[plugin.so]"))
    assert [len(server.held) for server in servers] == [1] * len(servers)
    assert host.log.count("does not answer") == 1
    assert "helper" not in host.log

    for server in servers:
        server.stalls = ()
    await_samples(host, "loader", "main", "use_library", "inner")
    os.kill(target, signal.SIGKILL)
    host.stop_agent()


def test_a_slow_server_is_waited_for(host, tmp_path):
    loader = compile_c(tmp_path / "loader", "loader.c")
    plugin = compile_c(tmp_path / "so", "plugin.c", "-shared", "-fPIC").read_bytes()
    paths = [tmp_path / f"mount/{number}.so" for number in range(20)]
    with fuse.FuseServer(host, paths[0].parent, {path.name: plugin for path in paths}) as server:
        preload = f"LD_PRELOAD={':'.join(map(str, paths))}"
        target = pid_of(host.start(*ON_ONE_CPU, "env", preload, loader, 600, paths[0]))
        wait_until(lambda: cpu_seconds(target) > 0.2)
        server.delays = {fuse.OPEN: 0.25}
        host.start_agent(CONFIG)
        samples = await_samples(host, "loader", "main", "use_library", "inner")
        assert not any("[0.so]" in sample.names for sample in samples)
        assert "does not answer" not in host.log
        os.kill(target, signal.SIGKILL)
        host.stop_agent()


def test_a_server_that_stalls_in_the_middle_of_a_read(host, tmp_path):
    program = tmp_path / "mount/served"
    # The padding keeps its symbols out of what the kernel reads ahead.
    (tmp_path / "padding").write_bytes(bytes(4 << 20))
    run("objcopy", "--add-section", "padding=padding", SHARES, "padded", cwd=tmp_path)
    files = {"served": (tmp_path / "padded").read_bytes()}
    with fuse.FuseServer(host, program.parent, files) as server:
        target = pid_of(host.start(*ON_ONE_CPU, program, 600))
        server.stalls = (fuse.READ,)
        host.start_agent(CONFIG)
        host.await_log("waits for a file system that does not answer")
        expect_others_to_go_on(host)
        await_samples(host, "served")
        assert "hung" not in host.log
        server.stalls = ()
        os.kill(target, signal.SIGKILL)
        host.stop_agent()


def test_a_server_that_never_lets_a_file_be_closed(host, tmp_path):
    program = tmp_path / "mount/served"
    with fuse.FuseServer(host, program.parent, {"served": SHARES.read_bytes()}) as server:
        host.start_agent(CONFIG)
        [agent] = children_of(host.agent.pid)

        def copies_held(pid):
            return list(descriptors_of(pid).values()).count(str(program))

        first = host.start(program, 600)
        await_samples(host, "served", "main", "run", "heavy")
        os.kill(pid_of(first), signal.SIGSTOP)
        wait_until(lambda: not any(map(copies_held, children_of(agent))))
        server.stalls = (fuse.FLUSH,)
        host.run_all(*(host.start(program, 0.1) for _ in range(3)))
        wait_until(lambda: server.held)

        expect_others_to_go_on(host)
        assert "helper" not in host.log
        server.stalls = ()
        wait_until(lambda: copies_held(agent) <= 1)
        host.stop_agent()


def test_a_debug_file_and_a_perf_map_on_a_stalled_mount(host, tmp_path):
    program = tmp_path / "jit"
    run("cc", "-O2", "-static", "-Wl,--build-id,-S", "-o", program, WORKLOADS / "jit/jit.c")
    (tmp_path / "tmp").mkdir()
    with (
        fuse.FuseServer(host, tmp_path / "usr/lib/debug", {}) as debug_files,
        fuse.FuseServer(host, tmp_path / "maps", {}) as maps,
    ):
        pid_of(host.start("/usr/sbin/chroot", tmp_path, "/jit", "map", 600))
        [perf_map] = (tmp_path / "tmp").iterdir()
        perf_map.unlink()
        perf_map.symlink_to("/maps/file")
        debug_files.stalls = maps.stalls = fuse.EVERYTHING
        host.start_agent(CONFIG)
        await_samples(host, "jit", "main", "[generated code]", "burn")
        assert debug_files.held and maps.held
        expect_others_to_go_on(host)
        assert "helper" not in host.log

        # The kernel holds up its exit, but it leaves nothing running, and the folder to the next.
        objects = bpf_objects_of(children_of(host.agent.pid)[0])
        assert objects
        host.signal(signal.SIGTERM)
        wait_until(lambda: not any(bpf_object_exists(*each) for each in objects))
        host.run_all(host.start("flock", "--timeout", 30, host.state, "true"))
    assert host.agent.wait(60) == 0, host.log
