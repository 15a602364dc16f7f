"""Drives the viewer in Debian's Chromium, with a mouse and keys."""

import contextlib
from pathlib import Path

from harness import children_of, wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ROW_HEIGHT = 20


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--window-size=1200,900",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


def renderer_seconds(driver):
    """The CPU time of the thread that runs pages, in each of the browser's processes for them."""
    found, pids = {}, [driver.service.process.pid]
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            pids += children_of(pid)
            if b"--type=renderer" in Path(f"/proc/{pid}/cmdline").read_bytes():
                found[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    return found


class Page:
    """Places are a fraction of the graph's width, and a row counted from the top of the view."""

    def __init__(self, driver, path, fragment=""):
        self.driver = driver
        driver.get(path.as_uri() + fragment)
        self.wait()

    def wait(self):
        wait_until(lambda: not self.text("#facts").startswith("Reading"), 60)

    def reload(self):
        self.driver.refresh()
        self.wait()

    def texts(self, selector):
        """Of the matching elements that are on show."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((found) => found.checkVisibility())
            .map((found) => found.innerText.replace(/\\s+/g, " ").trim())"""
        return self.driver.execute_script(script, selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def facts(self, selector):
        return dict(zip(self.texts(f"{selector} dt"), self.texts(f"{selector} dd"), strict=True))

    def box(self, selector, index=0):
        script = (
            "return document.querySelectorAll(arguments[0])[arguments[1]].getBoundingClientRect()"
        )
        return self.driver.execute_script(script, selector, index)

    def mouse(self, kind, x, y):
        button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
        event = {"type": kind, "x": x, "y": y, **button}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def place(self, across, row):
        box = self.box("#graph")
        return box["x"] + across * box["width"], box["y"] + (row + 0.5) * ROW_HEIGHT

    def hover(self, across, row):
        """The tooltip's facts; empty if there is none."""
        self.mouse("mouseMoved", *self.place(across, row))
        return self.facts("#tooltip")

    def name(self, across, row):
        return self.hover(across, row).get("Name")

    def column(self, across):
        """The names from below the root down."""
        names = []
        while name := self.name(across, len(names) + 1):
            names.append(name)
        return names

    def click(self, across, row):
        place = self.place(across, row)
        self.mouse("mousePressed", *place)
        self.mouse("mouseReleased", *place)

    def press(self, selector, index=0):
        box = self.box(selector, index)
        for kind in "mousePressed", "mouseReleased":
            self.mouse(kind, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def drag(self, start, end):
        box = self.box("#timeline")
        for kind, across in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.mouse(kind, box["x"] + across * box["width"], box["y"] + 20)

    def keys(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def pixel(self, canvas, across, y):
        script = """const canvas = document.getElementById(arguments[0]);
            const pixel = new OffscreenCanvas(1, 1).getContext("2d");
            pixel.drawImage(canvas, -Math.round(arguments[1] * canvas.width), -arguments[2]);
            return [...pixel.getImageData(0, 0, 1, 1).data];"""
        return tuple(self.driver.execute_script(script, canvas, across, y))

    def colour(self, across, row):
        return self.pixel("graph", across, row * ROW_HEIGHT + 1)

    def crumbs(self):
        return self.texts("#breadcrumb button")

    def set_theme(self, theme):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def is_dark(self):
        script = "return getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"
        return int(self.driver.execute_script(script)) < 128

    def seconds_since(self, start):
        """Up to the next frame that is drawn."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        now = renderer_seconds(self.driver)
        return sum(seconds - start.get(pid, 0) for pid, seconds in now.items())
