"""Node's frames, on programs whose stacks are known."""

import re
from pathlib import Path

import nodes
import pprof
import pytest
from harness import (
    SHARES_SECONDS,
    TRUNCATED,
    cpu_seconds,
    record,
    recording,
    run,
    started,
    wait_until,
)
from nodes import expect_sound, major_of
from runtime_frames import js_frames

CASES = nodes.FOLDER / "cases.js"
INTERPRETED, BASELINE, OPTIMISED = 1, 2, 3

node = nodes.fixture()

# The only ways in which each case can get to its busy function.
CALLS = {
    "Names": "größe;вычислить;計算𠮷;get total;price",
    "Inlined": "middle;inner",
    "Json": "toJSON;spin",
    "Generator": "numbers;spin",
    "Constructor": "Widget;spin",
    "Deep": "descend;" * 901 + "spin",
    "Addon": "calledBack;spin",
}


@pytest.fixture(scope="module")
def addon(tmp_path_factory):
    library = tmp_path_factory.mktemp("addon") / "addon.node"
    run("gcc", "-O2", "-shared", "-fPIC", "-o", library, nodes.FOLDER / "addon.c")
    return library


def modes_of(node):
    """The flags that stop at each tier, and the tier that busy code then reaches."""
    has_baseline = major_of(node) >= 16
    no_jit = ["--no-opt", *["--no-maglev"] * (major_of(node) >= 20)]
    modes = [([], OPTIMISED), (no_jit + ["--no-sparkplug"] * has_baseline, INTERPRETED)]
    if has_baseline:
        modes.append(([*no_jit, "--sparkplug", "--always-sparkplug"], BASELINE))
    if nodes.evaluate(node, "process.config.variables.v8_enable_maglev") == "1":
        modes.append((["--maglev", "--no-turbofan"], OPTIMISED))
    return modes


def record_script(node, folder, *arguments, environment=()):
    settle = ["-r", nodes.FOLDER / "settle.js"] * (node.name == "12")
    command = "env", *environment, *node.command(), *settle, *arguments
    return record(folder, "-o", folder / "profile.pb.gz", "--", *command, frequency=999)


def line_of(comment):
    lines = CASES.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f" {comment}" in line)


def calls_in(stack):
    names = js_frames(stack)
    return names[names.index("repeat") + 1 :]


def of_case(profile, name):
    return profile.under(f"case{name}_[js]")


def is_in_sort(stack):
    user_frames = [frame for frame in stack.frames if not frame.endswith("_[k]")]
    return "sort" in "".join(user_frames[-8:]).replace("caseSort", "").lower()


def check_calls(node, profile):
    for case, text in CALLS.items():
        calls = [f"case{case}", *text.split(";")]
        busy = of_case(profile, case).under(f"{calls[-1]}_[js]")
        assert busy.total > 0.15 * of_case(profile, case).total, f"{case}\n{of_case(profile, case)}"
        busy.expect(lambda stack, calls=calls: calls_in(stack) == calls, 97)

    sorting = of_case(profile, "Sort")
    sorting.expect(lambda stack: js_frames(stack)[-2:] == ["compare", "spin"], 60)
    sorting.expect(is_in_sort, 90)
    order = "caseJson_[js]", "v8::internal::Execution::Call", "toJSON_[js]"
    profile.under("toJSON_[js]").expect(lambda stack: stack.has(*order), 100)
    order = "caseAddon_[js]", "addon_work", "napi_call_function", "calledBack_[js]"
    profile.under("calledBack_[js]").expect(lambda stack: stack.has(*order), 100)
    assert of_case(profile, "Addon").share("addon_work", "addon_burn") > 10
    patterns = {r"RegExp:[a-j]+\dx", *["RegExp"] * (major_of(node) < 12)}
    of_case(profile, "Pattern").expect(lambda stack: js_frames(stack)[-1] in patterns, 80)
    order = "caseWasm_[js]", "[generated code]", "imported_[js]", "spin_[js]"
    of_case(profile, "Wasm").expect(lambda stack: stack.whole and stack.has(*order), 70)
    assert of_case(profile, "Generator").share("Builtins_GeneratorPrototypeNext") > 90


def check_anonymous(profile):
    busy = of_case(profile, "Anonymous").under("spin_[js]")
    for comment, share in ("three quarters", 75), ("one quarter", 25):
        name = f"(anonymous:cases.js:{line_of(comment)})"
        found = busy.percent(lambda stack, name=name: js_frames(stack)[-2].endswith(name))
        assert abs(found - share) < 20, busy


def check_places(profile, tier):
    prices = profile.frames("price_[js]")
    place = ("javascript", str(CASES), "cases.js", line_of("price starts"))
    assert {(f.kind, f.file, f.module, f.first_line) for f in prices} == {place}
    lines = {frame.line for frame in prices}
    assert lines <= {0, *range(line_of("price starts"), line_of("price ends") + 1)}
    body = line_of("the loop's body")
    assert body in lines or (tier == OPTIMISED and body - 1 in lines)
    assert max(frame.tier for frame in prices) == tier

    chains = [
        sample.frames[at - 2 : at + 1]
        for sample in profile.samples
        for at, frame in enumerate(sample.frames)
        if frame.name == "inner_[js]" and frame.line == line_of("inner's work")
    ]
    chains = [
        chain
        for chain in chains
        if chain[2].tier == tier and chain[1].inlined == (tier == OPTIMISED)
    ]
    assert chains
    wanted = line_of("the outer call"), line_of("middle's call")
    assert {(outer.line, middle.line) for outer, middle, _ in chains} - {(0, wanted[1])} == {wanted}


def test_shares(node, tmp_path):
    profile = record_script(node, tmp_path, nodes.FOLDER / "shares.js", SHARES_SECONDS)
    expect_sound(profile)
    working = profile.under("run_[js]")
    assert working.total > 0.9 * SHARES_SECONDS * 1000
    working.expect_shares({"heavy_[js]": 60, "medium_[js]": 30, "light_[js]": 10})
    working.expect(lambda stack: stack.has("_start", "node::Start", "main_[js]"))
    callers = [["main", "run", name, "spin"] for name in ("heavy", "medium", "light")]
    profile.under("spin_[js]").expect(lambda stack: js_frames(stack)[-4:] in callers, 99.5)


def test_a_new_process_is_soon_walked_in_the_kernel(node, tmp_path):
    command = *node.command(), nodes.FOLDER / "shares.js", 2
    log = record(tmp_path, "--verbose", "--", *command, frequency=999).log
    deferred, total = map(int, re.search(r"helpers finished (\d+) of (\d+)", log).groups())
    assert deferred < total / 2


def test_known_stacks_in_each_tier(node, addon, tmp_path):
    cases = *CALLS, "Anonymous", "Sort", "Pattern", "Wasm"
    for flags, tier in modes_of(node):
        print(flags)
        profile = record_script(
            node, tmp_path, *flags, CASES, 0.15, *cases, environment=[f"ADDON={addon}"]
        )
        expect_sound(profile)
        check_calls(node, profile)
        check_anonymous(profile)
        check_places(pprof.read(tmp_path / "profile.pb.gz"), tier)


def test_names_while_the_collector_moves_and_frees_functions(node, tmp_path):
    profile = record_script(
        node, tmp_path, "--expose-gc", "--stress-compaction", CASES, 1.5, "Churn"
    )
    profile.expect_whole()
    busy = of_case(profile, "Churn").under("spin_[js]")
    named = busy.where(lambda stack: "[unknown]" not in js_frames(stack))
    assert named.total > 0.8 * busy.total, str(busy)
    pattern = r"caseChurn;caller_(\d+);work_\1;spin"
    named.expect(lambda stack: re.fullmatch(pattern, ";".join(calls_in(stack))), 100)
    assert len({calls_in(stack)[1] for stack in named.stacks}) > 10
    for sample in pprof.read(tmp_path / "profile.pb.gz").samples:
        for frame in sample.frames:
            if number := re.fullmatch(r"work_(\d+)_\[js\]", frame.name):
                assert (frame.file, frame.first_line) == (f"round_{number[1]}.js", 2)


def test_workers(node, tmp_path):
    flags = ["--experimental-worker"] * (major_of(node) < 12)
    profile = record_script(node, tmp_path, *flags, nodes.FOLDER / "workers.js", 1.5)
    expect_sound(profile)
    for job, root in (
        ("inMain", "node::Start"),
        ("inFirst", "node::worker::Worker::Run"),
        ("inSecond", "node::worker::Worker::Run"),
    ):
        busy = profile.under(f"{job}_[js]")
        assert busy.total > 150, profile
        busy.expect(
            lambda stack, job=job, root=root: stack.has(root, f"{job}_[js]", "spin_[js]"), 95
        )


def test_a_running_process_in_a_container(node, tmp_path):
    """Its script is gone, and its functions were optimised long ago."""
    script = tmp_path / "gone.js"
    script.write_bytes(
        b"\xef\xbb\xbf" + (nodes.FOLDER / "shares.js").read_bytes().replace(b"\n", b"\r\n")
    )
    with started(
        "unshare", "--pid", "--fork", "--mount-proc", *node.command(), script, 600
    ) as outer:
        children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
        pid = int(wait_until(children.read_text))
        wait_until(lambda: cpu_seconds(pid) > 0.7)
        script.unlink()
        with recording(
            tmp_path, "-p", pid, "-o", tmp_path / "profile.pb.gz", frequency=999
        ) as session:
            enough = cpu_seconds(pid) + 0.5
            wait_until(lambda: cpu_seconds(pid) > enough)
            profile = session.stop()
    expect_sound(profile)
    profile.expect(lambda stack: stack.has("main_[js]", "run_[js]"), 95)
    spins = pprof.read(tmp_path / "profile.pb.gz").frames("spin_[js]")
    assert {(frame.file, frame.first_line) for frame in spins} == {(str(script), 4)}


def test_too_deep_is_marked(tmp_path):
    code = (
        "function down(n) { if (n) return down(n - 1) + 1; while (process.cpuUsage().user < 3e5); }"
    )
    profile = record_script(nodes.SYSTEM, tmp_path, "--no-opt", "-e", f"{code} down(3000)")
    deep = profile.where(lambda stack: js_frames(stack).count("down") > 1000)
    assert deep.total > 0.3 * profile.total
    deep.expect(lambda stack: stack.frames[0] == TRUNCATED, 95)


def test_an_unreadable_build_gets_native_stacks_and_one_line(tmp_path):
    script = *nodes.unreadable(tmp_path), nodes.FOLDER / "shares.js", 0.4
    profile = record(tmp_path, "--", "sh", "-c", '"$@" && "$@"', "sh", *script)
    profile.expect(lambda stack: not js_frames(stack), 100)
    assert profile.share("node::Start", "[generated code]") > 50
    profile.under("[generated code]").expect(lambda stack: stack.whole, 95)
    assert len(re.findall(r"only native frames: this build .* compresses", profile.log)) == 1


def test_an_unknown_version_is_named(tmp_path):
    """V8 itself then refuses to start, but only after it has been sampled."""
    command = nodes.changed(tmp_path, "_ZN2v88internal7Version6major_E", 99)
    loop = 'ulimit -c 0; for i in $(seq 30); do "$@" -e 0 2>/dev/null; done; true'
    profile = record(tmp_path, "--", "sh", "-c", loop, "sh", *command, frequency=999)
    assert len(re.findall(r"only native frames: V8 99\.\d+ is not supported", profile.log)) == 1
