"""PHP's frames, on programs whose stacks are known, and on DokuWiki."""

import re
import tempfile
from pathlib import Path

import matrix
import phps
import pprof
import pytest
from harness import ROOT, SHARES_SECONDS, TRUNCATED, Profile, Stack, free_port, record, run
from phps import DEBIAN11, DEBIAN12, DEBIAN13
from runtime_frames import expect_named, is_sound, php_frames

CASES = phps.FOLDER / "cases.php"

php = phps.fixture()
debian = matrix.fixture(default=DEBIAN12, oldest=DEBIAN11, newest=DEBIAN13)

# The only ways in which each case can get to its busy function.
CALLS = {
    "names": (
        "größe;class@anonymous::run;Shop\\Cart::__call;Shop\\Cart::add;Shop\\Cart::{closure};"
        "Shop\\Cart::price"
    ),
    "sort": "usort;compare;spin",
    "internal": "digest;sha1",
    "generators": "outer_generator;middle_generator;inner_generator;spin",
    "iterator": "iterating_generator;Numbers::next;spin",
    "deep": "descend;" * 901 + "spin",
}


def expect_sound(profile):
    """From the first sample with PHP's frames on, since one before the layout is known has none."""
    profile.expect_whole()
    profile.where(php_frames).expect(is_sound)
    profile.under("zend_execute").expect(php_frames, 95)
    expect_named(profile, php_frames)


def record_script(php, folder, mode, *arguments):
    output = "-o", folder / "profile.pb.gz"
    return record(
        folder, *output, "--", *phps.command(php, folder, mode), *arguments, frequency=999
    )


def line_of(comment):
    lines = CASES.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def check_shares(php, folder, mode):
    profile = record_script(php, folder, mode, phps.FOLDER / "shares.php", SHARES_SECONDS)
    expect_sound(profile)
    working = profile.under("run_[php]")
    assert working.total > 0.9 * profile.total
    working.expect_shares({"heavy_[php]": 60, "medium_[php]": 30, "light_[php]": 10})
    working.expect(lambda stack: stack.has("_start", "zend_execute", "shares.php_[php]"))
    callers = [["shares.php", "main", "run", name, "spin"] for name in ("heavy", "medium", "light")]
    profile.under("spin_[php]").expect(lambda stack: php_frames(stack) in callers, 100)


def check_calls(php, profile):
    for case, text in CALLS.items():
        calls = ["cases.php", f"case_{case}", *text.split(";")]
        if case == "iterator" and not phps.shows_iterating_generators(php):
            calls.remove("iterating_generator")
        busy = profile.under(f"case_{case}_[php]", f"{calls[-1]}_[php]")
        assert busy.total > 0.3 * profile.under(f"case_{case}_[php]").total, f"{case}\n{profile}"
        busy.expect(lambda stack, calls=calls: php_frames(stack) == calls, 100)

    order = "usort_[php]", "zend_call_function", "compare_[php]"
    profile.under("compare_[php]").where(is_sound).expect(lambda stack: stack.has(*order), 100)
    order = "case_generators_[php]", "zend_generator_resume", "outer_generator_[php]"
    profile.under("inner_generator_[php]").where(is_sound).expect(lambda s: s.has(*order), 100)
    assert profile.under("case_internal_[php]").share("sha1_[php]", "PHP_SHA1Update") > 50

    # The JIT's code has registers that point at the stack, as a pattern has.
    sorting = profile.under("usort_[php]")
    sorting.expect(lambda stack: not stack.has("[generated code]"), 100)
    sorting.expect(is_sound)

    patterns = profile.under("case_pattern_[php]")
    assert patterns.share("php_pcre_match_impl", "[generated code]") > 50
    patterns.expect(is_sound, 97)


def check_churn(profile):
    churn = profile.under("case_churn_[php]", "spin_[php]")
    wanted = [
        [f"caller_{n}", "class@anonymous::__invoke", f"class@anonymous::work_{n}", "spin"]
        for n in range(3)
    ]
    churn.expect(lambda stack: php_frames(stack)[2:] in wanted, 100)
    assert all(churn.share(f"caller_{n}_[php]") > 10 for n in range(3))


def check_fibers(profile):
    inside = profile.under("in_fiber_[php]", "spin_[php]")
    inside.expect(lambda stack: is_sound(stack) and php_frames(stack) == ["in_fiber", "spin"], 100)
    outside = profile.under("case_fiber_[php]", "spin_[php]")
    outside.expect(lambda stack: php_frames(stack) == ["cases.php", "case_fiber", "spin"], 100)


def check_places(profile, mode):
    prices = profile.frames("Shop\\Cart::price_[php]")
    place = ("php", str(CASES), "cases.php", line_of("price starts"))
    assert {(f.kind, f.file, f.module, f.first_line) for f in prices} == {place}
    assert {frame.file for frame in profile.frames("sha1_[php]")} == {""}
    closures = {
        caller.line
        for sample in profile.samples
        for caller, callee in zip(sample.frames, sample.frames[1:], strict=False)
        if callee in prices
    }
    assert closures == {line_of("the closure's call")}
    lines, loop = {frame.line for frame in prices}, {line_of("the loop"), line_of("its body")}
    assert lines <= {0, *range(line_of("price starts"), line_of("price ends") + 1)}
    assert "jit" in mode or loop <= lines


def check_cases(php, folder, mode):
    has_fibers = phps.version_of(php) >= (8, 1)
    cases = [*CALLS, "pattern", "mixed", "churn", *["fiber"] * has_fibers]
    profile = record_script(php, folder, mode, CASES, 0.2, *cases)
    expect_sound(profile)
    check_calls(php, profile)
    check_churn(profile)
    check_places(pprof.read(folder / "profile.pb.gz"), mode)
    if has_fibers:
        check_fibers(profile)


def check_site(profile, folder):
    expect_sound(profile)
    pages = profile.where(lambda stack: any("::render_" in name for name in stack.frames))
    assert pages.total > 0.5 * profile.total, profile
    wanted = [
        ["index.php", f"serve_{n}", f"{weight}_{n}", f"Page{n}::render_{n}"]
        for n in phps.PAGES
        for weight in ("heavy", "medium", "light")
    ]
    pages.expect(lambda stack: php_frames(stack) in wanted, 100)
    assert all(pages.share(f"serve_{n}_[php]") > 0 for n in phps.PAGES)
    weights = [Stack("", [php_frames(s)[2].split("_")[0]], s.count) for s in pages.stacks]
    Profile(weights).expect_shares({"heavy": 60, "medium": 30, "light": 10})

    samples = pprof.read(folder / "profile.pb.gz").samples
    for frame in {frame for sample in samples for frame in sample.frames}:
        if number := re.search(r"_(\d)_\[php\]$", frame.name):
            assert frame.file.endswith(f"/page_{number[1]}.php"), frame
    return len({sample.labels["pid"] for sample in samples})


def check_pool(php, folder, mode, requests, query=""):
    """Yields the number of workers that were sampled."""
    root, backend = phps.make_site(folder / "site"), free_port()
    server = (
        *phps.write_ini(folder, phps.version_of(php), mode),
        *phps.fpm(php, folder, backend, requests),
    )
    with phps.nginx(folder, backend, root) as port:
        url = f"http://127.0.0.1:{port}/index.php?{query}"
        return check_site(
            phps.record_under_load(folder, server, backend, url, "served", SHARES_SECONDS), folder
        )


def test_layout_matches_the_headers(php, tmp_path):
    folders = [f"-I{php.headers / name}" for name in ("", "main", "Zend", "TSRM")]
    program = tmp_path / "offsets"
    run("gcc", "-D_GNU_SOURCE", f"-I{ROOT}", *folders, "-o", program, phps.FOLDER / "offsets.c")
    assert f"    {run(program).stdout}" in (ROOT / "runtimes/php/layout.c").read_text()


def test_shares(php, tmp_path):
    check_shares(php, tmp_path, "plain")


def test_shares_in_the_fastest_mode(php, tmp_path):
    check_shares(php, tmp_path, phps.modes_of(php)[:3][-1])


def test_known_stacks_in_each_mode(php, tmp_path):
    for mode in phps.modes_of(php):
        print(mode)
        check_cases(php, tmp_path, mode)


@pytest.mark.parametrize("mode", ["plain", "opcache"])
def test_workers_that_live_for_three_requests(php, tmp_path, mode):
    assert check_pool(php, tmp_path, mode, 3) > 10


def test_opcache_resets(php, tmp_path):
    check_pool(php, tmp_path, "opcache", 0, "reset")


def test_apache(debian, tmp_path):
    # Apache's workers refuse to be root, so they need a folder that others can read.
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        root, port = phps.make_site(Path(name) / "site"), free_port()
        environment = phps.write_ini(tmp_path, phps.version_of(debian), "opcache")
        server = *environment, *phps.apache(debian, tmp_path, port, 20, root)
        url = f"http://127.0.0.1:{port}/index.php"
        profile = phps.record_under_load(tmp_path, server, port, url, "served", SHARES_SECONDS)
    check_site(profile, tmp_path)
    requests = profile.under("index.php_[php]")
    requests.expect(lambda stack: stack.has("main", "ap_run_handler", "index.php_[php]"))


@pytest.mark.parametrize("mode", ["plain", "opcache"])
def test_dokuwiki_on_fpm(debian, tmp_path, mode):
    backend = free_port()
    server = phps.dokuwiki(debian, tmp_path, backend, mode)
    with phps.nginx(tmp_path, backend, "/usr/share/dokuwiki") as port:
        url = f"http://127.0.0.1:{port}/doku.php?id=wiki:syntax&purge=true"
        profile = phps.record_under_load(tmp_path, server, backend, url, "Footnotes", 5)
    expect_sound(profile)
    parser, lexer = "dokuwiki\\Parsing\\Parser", "dokuwiki\\Parsing\\Lexer\\Lexer"
    if debian is DEBIAN11:
        parser, lexer = "Doku_Parser", "Doku_Lexer"
    lexing = profile.under(f"{lexer}::parse_[php]")
    calls = "_start", "zend_execute", "doku.php_[php]", "p_get_instructions_[php]"
    lexing.where(is_sound).expect(lambda stack: stack.has(*calls), 100)
    lexing.expect(
        lambda stack: stack.has_run(f"{parser}::parse_[php]", f"{lexer}::parse_[php]"), 100
    )
    assert lexing.share("php_pcre_match_impl", "[generated code]") > 5


def test_scripts_that_run_for_200_ms(php, tmp_path):
    script = *phps.command(php, tmp_path), phps.FOLDER / "shares.php", 0.2
    loop = 'for i in 1 2 3 4 5; do "$@"; done'
    profile = record(tmp_path, "--", "sh", "-c", loop, "sh", *script, frequency=999)
    profile.under("zend_execute").expect(lambda stack: stack.has("main_[php]", "run_[php]"), 75)


def test_too_deep_is_marked(tmp_path):
    code = "function down($n) { return $n ? down($n - 1) + 1 : spin(20000000); } down(3000);"
    code = f"require '{phps.FOLDER}/cpu.php'; {code}"
    profile = record_script(DEBIAN12, tmp_path, "plain", "-r", code).under("spin_[php]")
    profile.expect(lambda stack: stack.frames[0] == TRUNCATED, 100)
    profile.expect(lambda stack: set(php_frames(stack)) == {"down", "spin"}, 100)


def test_too_many_callbacks_are_cut_and_keep_their_names(tmp_path):
    code = "function down($n) { return $n ? array_map('down', [$n - 1]) : spin(20000000); }"
    code = f"require '{phps.FOLDER}/cpu.php'; {code} down(600);"
    command = *DEBIAN12.command(), "-n", "-r", code
    profile = record(tmp_path, "--sampler", "ptrace", "--", *command, frequency=199)
    profile.under("spin_[php]").expect(lambda stack: stack.frames[0] == TRUNCATED, 100)


def test_unknown_version_gets_native_stacks_and_one_line(tmp_path):
    binary = (DEBIAN12.prefix / "bin/php8.2").read_bytes()
    future = tmp_path / "renamed"
    future.write_bytes(binary.replace(b"X-Powered-By: PHP/8.2", b"X-Powered-By: PHP/9.7"))
    future.chmod(0o755)
    script = *DEBIAN12.command(future), "-n", phps.FOLDER / "shares.php", 0.3
    profile = record(tmp_path, "--", "sh", "-c", '"$@" && "$@"', "sh", *script).of("renamed")
    profile.expect_whole()
    profile.expect(lambda stack: not php_frames(stack), 100)
    assert profile.share("zend_execute", "execute_ex") > 50
    assert len(re.findall(r"only native frames: version 9\.7\.\d+ is not", profile.log)) == 1
