"""Node's frames on real programs: the TypeScript compiler, and an Express server under load."""

import nodes
import pprof
from harness import cpu_seconds, recording, started, wait_until
from nodes import expect_sound
from runtime_frames import js_frames

node = nodes.fixture()


def record_for(folder, process, seconds):
    output = "-o", folder / "profile.pb.gz"
    with recording(folder, "-p", process.pid, *output, frequency=999) as session:
        enough = cpu_seconds(process.pid) + seconds
        wait_until(lambda: cpu_seconds(process.pid) > enough, 240)
        return session.stop()


def expect_true_places(folder):
    """A function's name stands in its file near its first line, and its lines come after that."""
    samples = pprof.read(folder / "profile.pb.gz").samples
    frames = {frame for sample in samples for frame in sample.frames}
    installed = [frame for frame in frames if frame.file.startswith(str(nodes.modules()))]
    assert len(installed) > 50
    calls = [(f.tier, s.weight) for s in samples for f in s.frames if f.kind == "javascript"]
    assert sum(weight for tier, weight in calls if tier) > 0.98 * sum(weight for _, weight in calls)
    sources = {path: nodes.lines_of(path) for path in {frame.file for frame in installed}}
    for frame in installed:
        assert 0 < frame.first_line <= (frame.line or frame.first_line), frame
        assert frame.line <= len(sources[frame.file]), frame
        name = frame.name.removesuffix("_[js]")
        if name.isidentifier():
            assert name in sources[frame.file][frame.first_line - 1], frame


def test_tsc(node, tmp_path):
    with started(*nodes.tsc(node)) as compiler:
        wait_until(lambda: cpu_seconds(compiler.pid) > 2, 120)
        profile = record_for(tmp_path, compiler, 4)
    expect_sound(profile)
    expect_true_places(tmp_path)
    main = profile.under("node::Start")
    main.expect(lambda stack: stack.has("_start", "executeCommandLine_[js]"))
    statements = main.under("parseStatement_[js]")
    statements.expect(lambda stack: stack.has("parseSourceFileWorker_[js]", "parseList_[js]"), 98)


def test_express(node, tmp_path):
    with nodes.express(node) as (server, load), started(*load):
        profile = record_for(tmp_path, server, 3)
    expect_sound(profile)
    expect_true_places(tmp_path)
    loading = profile.under("loadItems_[js]")
    assert loading.total > 0.03 * profile.total
    calls = "uv_run", "parserOnIncoming_[js]", "identify_[js]", "showOrder_[js]", "loadItems_[js]"
    loading.expect(lambda stack: stack.has(*calls))
    writes = profile.under("tcp_sendmsg_[k]")
    writes.expect(lambda stack: "showOrder" in js_frames(stack), 90)
