"""Ruby's frames, on programs whose stacks are known."""

import os
import re
from dataclasses import dataclass
from itertools import pairwise

import pprof
import pytest
import rubies
from harness import ROOT, SHARES_SECONDS, TRUNCATED, Profile, record, run
from rubies import (
    DEBIAN12,
    FOLDER,
    expect_sound,
    modes_of,
    record_script,
    under,
    version_of,
)
from runtime_frames import MISSED, is_sound, ruby_frames

CASES = FOLDER / "cases.rb"
NAMES = [
    *("<main>", "Object#names", "Object#repeat", "block in Object#names", "Shop::Cart#add"),
    *("Array#cycle", "block in Shop::Cart#add", "Array#cycle"),
    *("block (2 levels) in Shop::Cart#add", "Shop::Priced#price", "Shop.tax", "Shop::Cart.größe"),
    *("Shop::Cart#made", "Ledger#sum_of_a_name_that_is_too_long_for_any_slot_of_the_smallest_size"),
    *("unowned", "Object#long_method", "Object#spin"),
]
# Whom each of a side's functions can call, in the case `calls`.
CALLEES = {
    "#enter": {"Integer#times", "#failing", "rescue in #enter"},
    "Integer#times": {"block in #enter", "Integer#succ", "Integer#<", "Kernel#block_given?"},
    "block in #enter": {"#leaf", "#yielder", "Array#each", "#breaker"},
    "#yielder": {"block (2 levels) in #enter"},
    "block (2 levels) in #enter": {"#leaf"},
    "rescue in #enter": {"#leaf", "Module#==="},
    "Array#each": {"block (2 levels) in #enter", "block in #breaker", "block in #failing"},
    "#breaker": {"Array#each"},
    "#failing": {"Array#each"},
    "block in #failing": {"Kernel#raise"},
}

ruby = rubies.fixture()


@dataclass
class Run:
    flags: tuple
    profile: Profile
    stored: pprof.Profile


@pytest.fixture(scope="module")
def runs(ruby, tmp_path_factory):
    """A recording of the cases for the interpreter, and one for each JIT."""
    folder = tmp_path_factory.mktemp("cases")
    for name in ("TwinA", "TwinB"):
        code = f"class {name}; def work; repeat {{ spin(10_000) }}; end; end"
        (folder / f"{name}.rb").write_text(code)
    cases = ["names", "callbacks", "threads", "fibers", "switches", "garbage", "forks", "twins"]
    cases += ["deep", "calls", "leftovers", "churn", "old_churn"]
    cases += ["ractors"] * (version_of(ruby) >= (3, 0))
    found = []
    for flags in modes_of(ruby):
        arguments = *flags, CASES, 0.3, *cases
        profile = record_script(ruby, folder, *arguments, env={**os.environ, "TWINS": str(folder)})
        found.append(Run(flags, profile, pprof.read(folder / "profile.pb.gz")))
    return found


@pytest.fixture
def profile(runs):
    return Profile([stack for each in runs for stack in each.profile.stacks], runs[0].profile.log)


def calls_of(stack):
    """Its Ruby frames, without a collection that the last one may have set off."""
    return [name for name in ruby_frames(stack) if name != "[gc]"]


def expect_calls(profile, wanted):
    profile.expect(lambda stack: calls_of(stack) == wanted, 100)


def line_of(comment):
    lines = CASES.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def test_shares(ruby, tmp_path):
    for flags in modes_of(ruby):
        profile = record_script(ruby, tmp_path, *flags, FOLDER / "shares.rb", SHARES_SECONDS)
        expect_sound(profile)
        working = under(profile, "Object#run")
        assert working.total > 0.9 * SHARES_SECONDS * 999, profile
        shares = {"Object#heavy_[rb]": 60, "Object#medium_[rb]": 30, "Object#light_[rb]": 10}
        working.expect_shares(shares)
        calls = "_start", "ruby_run_node", "<main>_[rb]", "Object#main_[rb]"
        working.expect(lambda stack, calls=calls: stack.has(*calls))


def test_stacks_are_whole_and_named(runs):
    for each in runs:
        # The deep stack's many frames would hide others that lack a name.
        expect_sound(each.profile.where(lambda stack: not stack.has("Object#deep_[rb]")))


def test_names(profile):
    expect_calls(under(profile, "Object#names", "Object#spin"), NAMES)


def test_files_and_lines(runs):
    for each in runs:
        stacks = [s.frames for s in each.stored.samples if "Object#long_method_[rb]" in s.names]
        frames = {
            frame for stack in stacks if stack[-1].name == "Object#spin_[rb]" for frame in stack
        }

        def places(name, frames=frames):
            return {(f.file, f.module, f.line) for f in frames if f.name == f"{name}_[rb]"}

        assert places("Shop::Priced#price") == {(str(CASES), "cases", line_of("price calls"))}
        assert places("Shop.tax") == {(str(CASES), "cases", line_of("tax calls"))}
        block = "block (2 levels) in Shop::Cart#add"
        assert places(block) == {(str(CASES), "cases", line_of("block calls"))}
        assert places("Object#long_method") == {("long.rb", "long", 1001)}
        assert places("Array#cycle") == {("", "", 0)}
        adds = each.stored.frames("Shop::Cart#add_[rb]")
        assert {(f.kind, f.first_line) for f in adds} == {("ruby", line_of("add starts"))}
        lines = {line for _, _, line in places("Object#spin")}
        assert lines <= {line_of("spin starts"), line_of("spin counts"), line_of("spin counts") + 1}
        assert each.flags or line_of("spin counts") in lines


def test_compiled_code_is_marked(runs):
    for each in runs:
        tiers = {frame.tier for frame in each.stored.frames("Object#spin_[rb]")}
        assert (max(tiers) > 1) == (each.flags == ("--yjit",)), each.flags


def test_c_that_calls_back_is_between(profile):
    order = "Object#callbacks_[rb]", "Array#sort_[rb]", "rb_ary_sort_bang", "Object#compare_[rb]"
    under(profile, "Object#compare").where(is_sound).expect(lambda stack: stack.has(*order), 100)


def test_threads_outside_the_gvl_have_their_own_callers(profile):
    deflating = profile.under("deflate")
    callers = [[f"Object#{n}_without_gvl", "Zlib::Deflate.deflate"] for n in ("first", "second")]
    deflating.expect(lambda stack: ruby_frames(stack)[-2:] in callers, 100)
    assert all(deflating.share(f"{caller}_[rb]") > 10 for caller, _ in callers)
    deflating.expect(
        lambda stack: is_sound(stack) and calls_of(stack)[0] == "block in Object#threads"
    )


def test_ractors_have_their_own_callers(ruby, profile):
    for name in ("Object#first_ractor", "Object#second_ractor"):
        spinning = under(profile, name, "Object#spin")
        assert (spinning.total > 0) == (version_of(ruby) >= (3, 0))
        for stack in spinning.stacks:
            assert ruby_frames(stack)[:3] == ["block in Object#ractors", name, "Object#spin"]
    assert under(profile, "Object#second_ractor", "Object#spin", "[gc]").total == 0
    collecting = under(profile, "Object#first_ractor", "Object#litter", "[gc]")
    assert (collecting.total > 0) == (version_of(ruby) >= (3, 0))


def test_fibers(profile):
    inside = under(profile, "Object#in_fiber", "Object#spin")
    expect_calls(inside, ["block in Object#fibers", "Object#in_fiber", "Object#spin"])
    inside.expect(lambda stack: is_sound(stack) and not stack.has("_start"))
    under(profile, "Object#outside_fiber").expect(lambda s: calls_of(s)[0] == "<main>", 100)
    under(profile, "Object#in_fiber").expect(lambda stack: not stack.has("ruby_run_node"), 100)


def test_garbage_collection(profile):
    assert under(profile, "Object#collect").share("GC.start_[rb]", "[gc]_[rb]") > 90
    assert under(profile, "Object#litter").share("[gc]_[rb]") > 0
    assert under(profile, "Object#garbage", "Object#spin").share("[gc]_[rb]") == 0


def test_forked_workers_have_frames_from_their_first_sample(runs):
    for each in runs:
        samples = each.stored.samples
        workers = {s.labels["pid"] for s in samples if "Object#in_worker_[rb]" in s.names}
        assert len(workers) == 10
        theirs = [s for s in samples if s.labels["pid"] in workers and "ruby_run_node" in s.names]
        lacking = [s for s in theirs if "Object#forks_[rb]" not in s.names]
        # While the kernel copies a page for the fork, nobody can read it.
        assert [s.names for s in lacking if not {MISSED, "handle_mm_fault_[k]"} <= {*s.names}] == []
        assert sum(s.weight for s in lacking) <= 0.01 * sum(s.weight for s in theirs)


def test_forks_do_not_take_each_others_names(profile):
    for how in ("load", "eval", "define"):
        for twin in "ab":
            working = under(profile, f"Object#as_twin_{twin}", f"Object#{how}_twin", "Object#spin")
            name = f"Twin{twin.upper()}"
            wanted = f"Object#{name}" if how == "define" else f"{name}#work"
            ending = [wanted, "Object#repeat", f"block in {wanted}", "Object#spin"]
            working.expect(lambda stack, ending=ending: calls_of(stack)[-4:] == ending, 100)


def test_deep_stack(profile):
    ending = ["Object#repeat", "block in Object#descend", "Object#spin"]
    wanted = ["<main>", "Object#deep", *["Object#descend"] * 900, *ending]
    expect_calls(under(profile, "Object#descend", "Object#spin"), wanted)


def test_every_call_is_one_that_the_program_makes(profile):
    for side, leaf in (("Left", "Integer#to_s"), ("Right", "Integer#to_f")):
        callees = {**CALLEES, "#leaf": {leaf, leaf.replace("Integer", "Fixnum")}}

        def is_possible(stack, side=side, callees=callees):
            names = calls_of(stack)
            names = [name.replace(side, "") for name in names[names.index(f"{side}#enter") :]]
            if "Kernel#raise" in names:
                names = names[: names.index("Kernel#raise") + 1]
            return all(callee in callees.get(caller, ()) for caller, callee in pairwise(names))

        under(profile, f"{side}#enter").expect(is_possible, 100)


def test_a_new_frame_is_not_taken_for_the_last_call(profile):
    for caller, callee in (("narrow", "Object#narrow_leaf"), ("c", "Kernel#itself")):
        wanted = f"Object#calls_{caller}", callee
        calling = under(profile, wanted[0])
        calling.expect(lambda stack, wanted=wanted: calls_of(stack)[-1] in wanted, 100)


def test_code_that_is_made_and_freed(runs):
    for each in runs:
        working = under(each.profile, "Object#make", "Object#spin")

        def fits_its_caller(stack):
            found = re.search(
                r"#make_(\w+);Object#make;(.*);Array#each;(.*);", ";".join(calls_of(stack))
            )
            method = rf"{found[1].title()}\d+#work|\[.*"
            return re.fullmatch(method, found[2]) and re.fullmatch(f"block in {method}", found[3])

        working.expect(fits_its_caller, 100)
        frames = {frame for sample in each.stored.samples for frame in sample.frames}
        made = {f for f in frames if re.match(r"(Even|Odd)\d+#work", f.name)}
        assert len(made) > 3
        assert all(frame.file == frame.name.split("#")[0] + ".rb" for frame in made)


def test_old_methods_that_are_freed(profile):
    for own, other in (("Left", "Right"), ("Right", "Left")):
        working = under(profile, f"Object#as_{own.lower()}", "Object#spin")
        assert working.share(f"Old{own}#work_[rb]") > 50, working
        assert working.share(f"Old{other}#work_[rb]") == 0, working


def test_scripts_that_run_for_200_ms(ruby, tmp_path):
    script = *ruby.command(), FOLDER / "shares.rb", 0.2
    loop = 'for i in 1 2 3 4; do "$@"; done'
    profile = record(tmp_path, "--", "sh", "-c", loop, "sh", *script, frequency=999)
    profile.under("ruby_run_node").expect(lambda stack: stack.has("<main>_[rb]"), 95)


def test_too_deep_is_marked(tmp_path):
    profile = under(record_script(DEBIAN12, tmp_path, CASES, 0.2, "too_deep"), "Object#spin")
    profile.expect(lambda stack: stack.frames[0] == TRUNCATED, 100)
    profile.expect(lambda stack: ruby_frames(stack)[0] == "Object#descend", 100)


def find_library():
    return re.search(r"=> (\S+/(libruby\S+))", run("ldd", *DEBIAN12.command()).stdout)


def test_a_half_loaded_library_is_looked_at_again(tmp_path):
    program = ROOT / "build/workloads/ruby/slow_load"
    profile = record(tmp_path, "--", program, find_library()[1], frequency=999)
    assert "only native frames" not in profile.log
    assert profile.share("Object#work_[rb]") > 50


def test_unknown_version_gets_native_stacks_and_one_line(tmp_path):
    library = find_library()
    with open(library[1], "rb") as original:
        (tmp_path / library[2]).write_bytes(original.read().replace(b"3.1.2\0", b"9.7.2\0"))
    script = *DEBIAN12.command(), "--disable-gems", FOLDER / "shares.rb", 0.3
    twice = "env", f"LD_LIBRARY_PATH={tmp_path}", "sh", "-c", '"$@" && "$@"', "sh", *script
    profile = record(tmp_path, "--", *twice).of("ruby")
    profile.expect_whole()
    profile.expect(lambda stack: not ruby_frames(stack), 100)
    assert profile.share("ruby_run_node", "rb_vm_exec") > 50
    assert profile.log.count("only native frames: version 9.7.2 is not supported") == 1
