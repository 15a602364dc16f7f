"""The flame graph, in Debian's Chromium."""

import base64
import gzip

import pprof
import pytest
from harness import ROOT, STACKWEAVE, run, wait_until
from pprof import Frame, Sample
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

ROW_HEIGHT = 20
PERIOD = 10**7


class Page:
    """Places are a fraction of the graph's width, and a row counted from the top of the view."""

    def __init__(self, driver, path):
        self.driver = driver
        driver.get(path.as_uri())
        assert driver.get_log("browser") == []
        wait_until(lambda: not self.text("facts").startswith("Reading"))

    def text(self, element):
        return self.driver.find_element(By.ID, element).text

    def mouse(self, kind, across, row):
        box = self.driver.find_element(By.ID, "graph").rect
        x, y = box["x"] + across * box["width"], box["y"] + (row + 0.5) * ROW_HEIGHT
        button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
        event = {"type": kind, "x": x, "y": y, **button}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def hover(self, across, row):
        """The tooltip's facts; empty if there is none."""
        self.mouse("mouseMoved", across, row)
        words = self.text("tooltip").splitlines()
        return dict(zip(["Name", *words[1::2]], words[::2], strict=True)) if words else {}

    def click(self, across, row):
        self.mouse("mousePressed", across, row)
        self.mouse("mouseReleased", across, row)

    def colour(self, across, row):
        script = """const canvas = document.getElementById("graph");
            const pixel = new OffscreenCanvas(1, 1).getContext("2d");
            pixel.drawImage(canvas, -Math.round(arguments[0] * canvas.width), -arguments[1]);
            return [...pixel.getImageData(0, 0, 1, 1).data];"""
        return tuple(self.driver.execute_script(script, across, row * ROW_HEIGHT + 1))

    def buttons(self):
        return self.driver.find_elements(By.CSS_SELECTOR, "#breadcrumb button")

    def crumbs(self):
        return [button.get_attribute("textContent") for button in self.buttons()]

    def set_theme(self, theme):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--window-size=1200,800",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    """Opens made-up samples. A script error or an attempt to load anything fails the test."""

    def open_page(samples, cut=None):
        data = gzip.compress(pprof.encode(pprof.Profile(samples, 10**18, period=PERIOD)), 1)
        template = (ROOT / "build/generated/page.html").read_text()
        path = tmp_path / "page.html"
        path.write_text(pprof.EMBEDDED.sub(base64.b64encode(data[:cut]).decode(), template))
        return Page(browser, path)

    yield open_page
    assert browser.get_log("browser") == []


def sample(count, *frames, process="shop"):
    return Sample(list(frames), count * PERIOD, {"process": process, "pid": 7})


MAIN = Frame("main")
HANDLE = Frame("handle_[p]", "python", "/srv/app.py", 12, module="app", tier=1)
MIXED = [
    sample(10, MAIN, Frame("handle_[p]", "python", "/srv/app.py", 99)),
    sample(30, MAIN, HANDLE, Frame("inflate")),
    sample(20, MAIN, HANDLE, Frame("sys_read_[k]", "kernel")),
    sample(15, MAIN, Frame("idle")),
    sample(25, Frame("[truncated]", "marker", note="no unwind rule"), process="cron"),
]


def test_a_recorded_page_shows_its_profile(browser, tmp_path):
    loop = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
    run(STACKWEAVE, "record", "-f", 499, "--", "sh", "-c", loop, cwd=tmp_path)
    profile = pprof.read(tmp_path / "stackweave.html")
    page = Page(browser, tmp_path / "stackweave.html")
    count = round(profile.weight / profile.period)
    assert page.hover(0.5, 0)["Total"].startswith(f"100.0% ({count:,} samples")
    assert page.hover(0.01, 1)["Name"] == "sh"
    assert "499 Hz" in page.text("facts")
    assert browser.get_log("browser") == []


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
    assert page.hover(0.61, 3)["Name"] == "idle"
    assert page.hover(0.76, 2)["Note"] == "no unwind rule"
    assert page.hover(0.55, 4) == {}


def test_a_click_zooms_in_and_a_crumb_or_escape_out(show):
    page = show(MIXED)
    assert page.crumbs() == ["All"]
    kernel = page.colour(0.4, 4)
    page.click(0.4, 4)
    assert page.crumbs() == ["All", "shop", "main", "handle_[p]", "sys_read_[k]"]
    assert page.colour(0.01, 4) == page.colour(0.99, 4) == kernel
    assert page.hover(0.99, 4)["Total"].startswith("20.0%")

    page.buttons()[3].click()
    assert page.crumbs()[-1] == "handle_[p]"
    assert [page.hover(x, 4)["Name"] for x in (0.49, 0.51)] == ["inflate", "sys_read_[k]"]

    page.driver.find_element(By.TAG_NAME, "body").send_keys(Keys.ESCAPE)
    assert page.crumbs() == ["All"]
    assert page.hover(0.9, 1)["Name"] == "cron"


def test_kinds_have_their_own_colours_in_both_themes(show):
    page = show(MIXED)
    legend = "Process Native Kernel Python Missing frames"
    assert page.text("legend").split() == legend.split()
    places = (0.1, 1), (0.1, 2), (0.1, 3), (0.4, 4), (0.9, 2)
    assert len({page.colour(*place) for place in places}) == len(places)
    assert all(sum(page.colour(*place)[:3]) > 450 for place in places)
    page.set_theme("dark")
    wait_until(lambda: all(sum(page.colour(*place)[:3]) < 330 for place in places))
    page.set_theme("light")


def test_names_stay_text(show):
    name = '</script><img src=x onerror="document.title=1">&amp;; größe'
    page = show([sample(1, Frame(name, file=name, module=name, note=name), process=name)])
    facts = page.hover(0.5, 2)
    assert [facts[key] for key in ("Name", "File", "Module", "Note")] == [name] * 4
    page.click(0.5, 2)
    assert page.crumbs() == ["All", name, name]
    assert page.driver.find_elements(By.TAG_NAME, "img") == []


def test_the_deepest_frame_can_be_reached(show):
    page = show([sample(1, *(Frame(f"f{depth}") for depth in range(3000)))])
    page.driver.execute_async_script(
        """const scroller = document.getElementById("scroller");
        scroller.addEventListener("scroll", () => arguments[0](), {once: true});
        scroller.scrollTop = scroller.scrollHeight;"""
    )
    last = page.driver.find_element(By.ID, "graph").rect["height"] / ROW_HEIGHT - 2
    assert page.hover(0.5, last)["Name"] == "f2999"
    assert page.colour(0.5, last + 0.5)[3] == 255


def test_zoom_shows_what_was_too_narrow_to_draw(show):
    frames = [Frame(f"f{i}") for i in range(100)]
    page = show([sample(1, caller, callee) for caller in frames for callee in frames])
    assert page.hover(0.995, 3) == {}
    page.click(0.995, 2)
    assert page.hover(0.995, 3)["Total"].startswith("0.0% (1 sample,")


def test_an_empty_or_damaged_profile_says_so(show):
    assert show([]).text("facts").startswith("No samples")
    assert "damaged" in show(MIXED, cut=100).text("facts")
