"""The viewer, in Debian's Chromium."""

import colorsys
import itertools
import random

import pprof
import pytest
from harness import STACKWEAVE, run, wait_until
from made_up import HOSTILE, sample, wait, write_history, write_profile
from pages import ROW_HEIGHT, Page, chromium, renderer_seconds
from pprof import Frame
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens what a command writes. A script error or an attempt to load anything fails the test."""

    def opener(*command, fragment=""):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        run(STACKWEAVE, command[0], "-o", path, *command[1:])
        return Page(browser, path, fragment)

    yield opener
    assert browser.get_log("browser") == []


@pytest.fixture
def show(open_page, tmp_path):
    return lambda samples: open_page("view", write_profile(tmp_path / "in.pb.gz", samples))


def hue(colour):
    return 360 * colorsys.rgb_to_hsv(*colour[:3])[0]


MAIN = Frame("main")
HANDLE = Frame("handle_[p]", "python", "/srv/app.py", 12, module="app", tier=1)
INFLATE = Frame("inflate", module="/lib/libz.so.1")
WEB = {"service": "web", "container": "front", "pod": "web-1"}
MIXED = [
    sample(
        10, MAIN, Frame("handle_[p]", "python", "/srv/app.py", 99, module="app"), thread="a", **WEB
    ),
    sample(30, MAIN, HANDLE, INFLATE, thread="a", **WEB),
    sample(20, MAIN, HANDLE, Frame("sys_read_[k]", "kernel"), thread="b", **WEB),
    sample(15, MAIN, "idle", thread="b", service="web", container="side", pod="web-2"),
    sample(25, Frame("[truncated]", "marker", note="no unwind rule"), process="cron"),
]


def test_a_recorded_page_shows_its_profile(open_page, tmp_path):
    loop = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
    page = open_page("record", "-f", 499, "--", "sh", "-c", loop)
    profile = pprof.read(tmp_path / "0.html")
    count = round(profile.weight / profile.period)
    assert page.hover(0.5, 0)["Total"].startswith(f"100.0% ({count:,} samples")
    assert page.name(0.01, 1) == "sh"
    assert "499 Hz" in page.text("#facts")
    assert page.texts("#timeline, #waits") == []


def test_hover_gives_shares_and_the_hottest_line(show):
    page = show(MIXED)
    assert page.hover(0.59, 3) == {
        "Name": "handle_[p]",
        "Self": "10.0% (10 samples, 100.0 ms)",
        "Total": "60.0% (60 samples, 600.0 ms)",
        "Kind": "Python, interpreted",
        "File": "/srv/app.py:12",
        "Module": "app",
    }
    assert page.name(0.61, 3) == "idle"
    assert page.hover(0.76, 2)["Note"] == "no unwind rule"
    assert page.hover(0.55, 4) == {}


def test_a_click_zooms_in_and_a_crumb_or_escape_out(show):
    page = show(MIXED)
    assert page.crumbs() == ["All"]
    kernel = page.colour(0.4, 4)
    page.click(0.4, 4)
    assert page.crumbs() == ["All", "shop", "main", "handle_[p]", "sys_read_[k]"]
    assert page.colour(0.01, 4) == page.colour(0.99, 4) == kernel

    page.press("#breadcrumb button", 3)
    assert [page.name(x, 4) for x in (0.49, 0.51)] == ["inflate", "sys_read_[k]"]
    page.keys(Keys.ESCAPE)
    assert (page.crumbs(), page.facts("#details")) == (["All"], {})
    assert page.name(0.9, 1) == "cron"


def fnv(text):
    value = 0xCBF29CE484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"


def test_a_click_pins_the_details_with_the_hottest_stack(show):
    page = show(MIXED)
    page.click(0.1, 3)
    page.hover(0.5, 1)
    details = page.facts("#details")
    assert list(details) == ["Name", "Self", "Total", "StackHash", "Kind", "File", "Module"]
    assert (details["Name"], details["File"]) == ("handle_[p]", "/srv/app.py:12")
    assert details["StackHash"] == fnv("shop;main;handle_[p];inflate")

    # The same stack in two threads, at two lines, is now the hottest.
    other_line = Frame("handle_[p]", "python", "/srv/app.py", 13)
    page = show([*MIXED, sample(11, MAIN, other_line, Frame("sys_read_[k]", "kernel"))])
    page.click(0.1, 3)
    assert page.facts("#details")["StackHash"] == fnv("shop;main;handle_[p];sys_read_[k]")


def test_a_service_and_the_filters_choose_samples(show):
    page = show(MIXED)
    services = ["All services 1.00 s 100.0%", "web 750.0 ms 75.0%", "cron 250.0 ms 25.0%"]
    assert page.texts("#services button") == services
    page.press("#services button", 1)
    assert page.hover(0.99, 1)["Total"] == "100.0% (75 samples, 750.0 ms)"
    assert page.texts("#services button") == services

    def choose(label, value):
        Select(page.driver.find_element(By.NAME, label)).select_by_value(value)
        return page.text("#facts").split()[0]

    assert page.texts("#filters span") == ["Pod", "Container", "Process", "PID", "Thread"]
    assert [choose("thread", "b"), choose("container", "front")] == ["35", "20"]
    assert page.column(0.9) == ["shop", "main", "handle_[p]", "sys_read_[k]"]
    assert [choose("container", ""), choose("pod", "web-2")] == ["35", "15"]
    page.press("#services button", 0)
    assert choose("process", "cron") == "25"


def test_kinds_and_packages_have_their_own_colours(show):
    kinds = ["kernel", "native", "java", "python", "ruby", "php", "javascript"]
    frames = [Frame(f"f{kind}", kind) for kind in kinds] + [Frame("main.f", file="/a.go")]
    libraries = [Frame(name, module=f"/lib/{name[0]}.so") for name in ("a1", "a2", "b1")]
    page = show([sample(1, *frames, *libraries)])
    hues = sorted(hue(page.colour(0.5, row)) for row in range(2, 10))
    assert all(b - a > 15 for a, b in itertools.pairwise(hues))
    first, second, other = (page.colour(0.5, row) for row in (10, 11, 12))
    assert first == second != other and abs(hue(first) - hue(other)) < 15
    legend = [entry.split()[0] for entry in page.texts("#legend li")]
    assert legend == ["Java", "Python", "JavaScript", "Ruby", "PHP", "Go", "Native", "Kernel"]


def test_the_theme_follows_the_system_or_the_button(show):
    page = show(MIXED)
    light = page.colour(0.1, 3)
    assert not page.is_dark()
    page.set_theme("dark")
    try:
        wait_until(page.is_dark)
        assert sum(page.colour(0.1, 3)) < sum(light)
        page.press("#theme")
        assert not page.is_dark() and page.colour(0.1, 3) == light
    finally:
        page.set_theme("light")


def test_search_dims_the_rest_and_counts_a_stack_once(show):
    page = show(MIXED)
    page.keys("/", "DLE")
    assert page.text("#matched") == "Matched 75.0% (75 samples, 750.0 ms)"
    opaque = [page.colour(*place)[3] == 255 for place in ((0.1, 3), (0.7, 3), (0.1, 2), (0.1, 4))]
    assert opaque == [True, True, False, False]
    page.keys(Keys.ESCAPE)
    assert (page.text("#matched"), page.colour(0.1, 2)[3]) == ("", 255)
    page.keys("/", "a")
    assert page.text("#matched").startswith("Matched 100.0%")


def test_hide_runtime_moves_children_up(show):
    def of(module, *names):
        return [Frame(name, module=module) for name in names]

    python = [
        *of("/lib/libc.so.6", "__libc_start_main"),
        *of("/usr/bin/python3.11", "Py_RunMain"),
        HANDLE,
        *of("/usr/lib/libpython3.12.so.1.0", "gc_collect_main"),
        *of("/lib/libz.so.1", "[libz.so.1+0x1a2b0]", "inflate"),
        *of("/lib/ld-musl-x86_64.so.1", "read"),
        Frame("sys_read_[k]", "kernel"),
    ]
    go = [Frame(name, file="/a.go") for name in ("runtime.main", "main.work", "runtime.mallocgc")]
    others = [
        Frame("[truncated]", "marker"),
        *of("/jdk/lib/server/libjvm.so", "G1ParTask::work"),
        *of("/usr/sbin/php-fpm8.2", "main", "php_execute_script"),
        *of("/usr/lib/libruby-3.1.so.3.1.2", "gc_mark"),
        *of("/usr/bin/node", "uv_run"),
        *of("/usr/bin/node_exporter", "main"),
        *of("/usr/lib/libcrypto.so.3", "SHA1"),
    ]
    page = show([sample(5, *python), sample(3, *go), sample(2, *others)])
    assert "debug package" in page.hover(0.1, 6)["Note"]
    page.press("#hide")
    assert page.column(0.1) == ["shop", "handle_[p]", "inflate"]
    assert page.hover(0.1, 3)["Self"].startswith("50.0%")
    assert page.column(0.6) == ["shop", "main.work"]
    assert page.column(0.9) == ["shop", "[truncated]", "main", "SHA1"]


def test_the_inverted_graph_starts_at_the_innermost_frames(show):
    page = show([*MIXED, sample(20, MAIN, "unpack", INFLATE)])
    page.press("#invert")
    assert page.hover(0.4, 1)["Self"].startswith("41.7%")
    assert page.column(0.1) == ["inflate", "handle_[p]", "main", "shop"]
    assert page.column(0.4) == ["inflate", "unpack", "main", "shop"]


def test_the_table_sorts_and_shows_callers_and_callees(show):
    page = show([*MIXED[:4], sample(25, MAIN, "retry", HANDLE, "retry", HANDLE)])
    page.press("#show-table")
    assert page.texts("#functions tr")[:2] == [
        "35.0% 85.0% handle_[p] app",
        "30.0% 30.0% inflate libz.so.1",
    ]
    firsts = []
    for heading in 1, 2, 2:
        page.press("#headings button", heading)
        firsts.append(page.texts("#functions .name")[0])
    assert firsts == ["main", "handle_[p]", "sys_read_[k]"]

    page.press("#functions tr", 5)
    assert page.text("#chosen-name") == "handle_[p]"
    assert page.texts("#callers tr") == ["60.0% main", "25.0% retry"]
    assert page.texts("#callees tr") == ["30.0% inflate", "25.0% retry", "20.0% sys_read_[k]"]
    page.press("#callers tr", 0)
    assert (page.text("#chosen-name"), page.texts("#callers tr")) == ("main", ["100.0% shop"])
    page.keys("/", "fla")
    assert page.texts("#functions .name") == ["inflate"]


def test_the_url_holds_the_state(show):
    page = show(MIXED)
    page.press("#services button", 1)
    page.keys("h", "i", "t")
    page.click(0.1, 1)
    page.keys("/", "main", Keys.ENTER)

    def state():
        pressed = page.texts('[aria-pressed="true"]')
        return pressed, page.crumbs(), page.text("#matched"), page.is_dark()

    wanted = state()
    assert wanted[1:] == (["All", "handle_[p]"], "Matched 100.0% (75 samples, 750.0 ms)", True)
    assert wanted[0] == ["web 750.0 ms 75.0%", "Flame graph", "Hide runtime", "Inverted"]
    page.reload()
    assert state() == wanted
    page.driver.back()
    wait_until(lambda: page.crumbs() == ["All"])


def test_the_keyboard_reaches_everything(show):
    page = show(MIXED)
    page.keys(Keys.DOWN * 3, Keys.RIGHT)
    assert page.facts("#details")["Name"] == "idle"
    page.keys(Keys.LEFT, Keys.ENTER)
    assert page.crumbs()[-1] == "handle_[p]"
    page.keys(Keys.BACKSPACE)
    assert page.crumbs()[-1] == "main"
    page.keys("?")
    assert page.facts("#help")["h"] == "Hide runtime"

    page.reload()
    page.keys(Keys.TAB * 4, Keys.ENTER, Keys.TAB, Keys.ENTER)
    assert page.text('#services [aria-pressed="true"]').startswith("cron")
    page.keys("f", "/", Keys.TAB * 5, Keys.ENTER)
    assert page.text("#chosen-name") == "[truncated]"


def test_the_timeline_shows_cpu_and_picks_a_range(open_page, tmp_path):
    calm, busy = [sample(750, "serve")], [sample(750, "serve"), sample(2250, "pack", process="tar")]
    windows = [calm] * 4 + [busy] * 2 + [None] * 2 + [calm] * 2
    page = open_page("view", write_history(tmp_path / "state", windows))
    assert page.text("#timeline-title") == "CPUs in use, at most 2.00"
    filled = [[page.pixel("timeline", x, y)[3] > 0 for x in (0.2, 0.5, 0.7)] for y in (30, 50)]
    assert filled == [[False, True, False], [True, True, False]]

    page.drag(0.55, 0.35)
    assert page.texts("#services button")[1:] == ["tar 45.00 s 66.7%", "shop 22.50 s 33.3%"]
    page.reload()
    assert page.column(0.6) == ["tar", "pack"]
    page.press("#whole-range")
    assert page.text("#facts").startswith("10,500 samples")

    page.drag(0.35, 0.35)
    page.keys(Keys.RIGHT)
    assert page.text("#facts").startswith("3,000 samples")
    ActionChains(page.driver).key_down(Keys.SHIFT).send_keys(Keys.RIGHT).key_up(
        Keys.SHIFT
    ).perform()
    assert page.text("#facts").startswith("6,000 samples")
    page.press("#services button", 2)
    assert page.text("#timeline-title") == "CPUs in use, at most 0.50"


def test_a_comparison_colours_shares_that_grew_and_shrank(open_page, tmp_path):
    before = [sample(50, "same"), sample(10, "grew"), sample(30, "shrank"), sample(10, "gone")]
    after = [sample(500, "same"), sample(400, "grew"), sample(100, "shrank")]
    files = [write_profile(tmp_path / f"{i}.pb.gz", side) for i, side in enumerate((before, after))]
    page = open_page("diff", *files)
    assert [page.name(x, 2) for x in (0.2, 0.6, 0.8, 0.98)] == ["same", "grew", "shrank", "gone"]
    assert page.hover(0.6, 2)["Total"] == "10.0% → 40.0% (+30.0%)"
    same, grew, shrank, gone = (page.colour(x, 2) for x in (0.2, 0.6, 0.8, 0.98))
    assert len(set(same[:3])) == 1 and hue(grew) < 20 and 200 < hue(shrank) < 220
    assert gone[0] < shrank[0]
    page.press("#show-table")
    assert page.texts("#functions tr")[0] == "40.0% +30.0% 40.0% +30.0% grew Native"


def test_waits_are_split_by_kind_and_given_as_time(open_page, tmp_path):
    schedule = Frame("schedule_[k]", "kernel")
    waits = [wait(300, 2, "disk", "save", schedule), wait(100, 4, "lock", "enter", schedule)]
    facts = {"latency_disk": "0,0,0,0,0,0,0,0,0,0,3000", "latency_lock": "0,0,0,7,0,2"}
    profile = pprof.Profile(waits, 10**18, period=1000, facts=facts)
    page = open_page("view", pprof.write(tmp_path / "waits", profile))
    assert page.texts("#shortest, #longest") == ["8 µs", "1 ms"]
    assert page.text("#facts").startswith("4.00 s of waiting")
    assert page.texts("#waits button")[1:] == ["Disk 3.00 s 75.0%", "Lock 1.00 s 25.0%"]
    assert page.column(0.1) == ["shop", "[wait: disk]", "save", "schedule_[k]"]
    page.press("#waits button", 2)
    assert page.hover(0.1, 3)["Total"] == "100.0% (1.00 s)"
    bars = [bar.accessible_name for bar in page.driver.find_elements(By.CSS_SELECTOR, "#latency i")]
    assert bars == ["Up to 8 µs: 7", "Up to 16 µs: 0", "Up to 32 µs: 2"]


def test_counts_alone_are_not_shown_as_time(open_page, tmp_path):
    (tmp_path / "spy.txt").write_text("<module> (a.py:9);work (a.py:3) 12\n")
    page = open_page("view", tmp_path / "spy.txt")
    assert page.text("#facts") == "12 samples"
    assert page.column(0.5) == ["<module>_[p]", "work_[p]"]
    assert page.hover(0.5, 2)["File"] == "a.py:3"


def test_names_stay_text(show):
    frame = Frame(HOSTILE, file=HOSTILE, module=HOSTILE, note=HOSTILE)
    labels = dict.fromkeys(("process", "service", "thread"), HOSTILE)
    page = show([sample(1, frame, "\x1b[2J", **labels)])
    facts = page.hover(0.5, 2)
    assert [facts[key] for key in ("Name", "File", "Module", "Note")] == [HOSTILE] * 4
    page.press("#services button", 1)
    page.click(0.5, 3)
    page.reload()
    assert page.crumbs() == ["All", HOSTILE, HOSTILE, "?[2J"]
    page.keys("f")
    page.press("#functions tr", 1)
    assert page.texts("#chosen-name, #callers .name") == [HOSTILE] * 2
    assert page.driver.find_elements(By.TAG_NAME, "img") == []


def test_the_deepest_frame_can_be_reached(show):
    page = show([sample(1, *(f"f{depth}" for depth in range(3000)))])
    page.driver.execute_async_script(
        """const scroller = document.getElementById("scroller");
        scroller.addEventListener("scroll", () => arguments[0](), {once: true});
        scroller.scrollTop = scroller.scrollHeight;"""
    )
    last = page.box("#graph")["height"] / ROW_HEIGHT - 2
    assert page.colour(0.5, last + 0.5)[3] == 255
    page.click(0.5, last)
    page.reload()
    assert page.crumbs()[-1] == "f2999"


def test_what_is_too_narrow_to_draw_can_be_reached(show):
    page = show(
        [sample(1, f"f{caller}", f"g{callee}") for caller in range(50) for callee in range(50)]
    )
    page.hover(0.99, 3)
    assert "too narrow" in page.text("#tooltip")
    page.click(0.99, 3)
    assert page.hover(0.99, 3)["Total"].startswith("<0.1% (1 sample,")


def test_200000_stacks_open_in_two_seconds_and_zoom_in_a_tenth(browser, tmp_path):
    chance = random.Random(1)
    names = [f"p{i % 40}.C{i}_[j]" for i in range(20_000)]
    lines = []
    for index in range(2000):
        trunk = ";".join(
            [f"app{index % 3}", *names[:8], names[8 + index % 5], *chance.sample(names, 11)]
        )
        lines += [f"{trunk};{';'.join(chance.choices(names, k=10))} 1\n" for _ in range(100)]
    (tmp_path / "large.folded").write_text("".join(lines))
    run(STACKWEAVE, "view", "large.folded", cwd=tmp_path)
    start = renderer_seconds(browser)
    page = Page(browser, tmp_path / "stackweave.html")
    opening = page.seconds_since(start)
    assert page.text("#facts") == "200,000 samples"

    zooms = []
    for row in 1, 10, 11, 0, 5:
        start = renderer_seconds(browser)
        page.click(0.002, row)
        zooms.append(page.seconds_since(start))
        assert len(page.crumbs()) == row + 1
    print(f"CPU seconds to open: {opening:.2f}; to zoom: {[round(zoom, 3) for zoom in zooms]}")
    assert 0.05 < opening < 2 and sorted(zooms)[len(zooms) // 2] < 0.1

    page.keys("f")
    page.driver.execute_script('document.querySelector(".list").scrollTop = 1e6')
    wait_until(lambda: len(page.texts("#functions tr")) > 100)


def test_an_empty_or_damaged_profile_says_so(show, browser, tmp_path):
    assert show([]).text("#facts").startswith("No samples")
    (whole,) = tmp_path.glob("*.html")
    damaged = tmp_path / "damaged.html"
    damaged.write_text(pprof.EMBEDDED.sub(lambda found: found[0][:40], whole.read_text()))
    assert "damaged" in Page(browser, damaged).text("#facts")
