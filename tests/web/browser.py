"""Headless Chromium, and what the page in it shows."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from server import PATIENCE

OFFLINE = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage"
)


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (*OFFLINE.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(flag)
    options.add_argument("--window-size=1400,1000")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def number(text):
    return int(text.replace(",", ""))


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def wait(self, condition):
        return WebDriverWait(self.driver, PATIENCE, 0.02).until(lambda _: condition())

    def settle(self):
        """Waits until what is drawn is for the filter in the address."""
        self.wait(lambda: self.run("return document.body.dataset.shows === location.hash.slice(1)"))

    def open(self, address):
        self.driver.get(address)
        self.wait(lambda: self.text("#state") not in ("", "Reading"))
        return self

    def go(self, fragment):
        self.run("location.hash = arguments[0]", fragment)
        self.settle()

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        element = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()
        self.settle()

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)", selector
        )

    def text(self, selector):
        [only] = self.texts(selector)
        return only

    def rows(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .map(row => [...row.children].map(one => one.textContent))"""
        return self.run(script, selector)

    def totals(self):
        return {title: number(count) for title, count in self.rows("#totals a")}

    def bars(self, axis):
        return {label: number(count) for label, count, _ in self.rows(f"#by-{axis} .bar")}

    def history(self):
        """Each series that Chart.js has drawn."""
        script = """return document.getElementById("plot").hidden ? [] :
            Chart.getChart("chart").data.datasets.map(one => [one.label, one.data])"""
        return dict(self.run(script))

    def painted_areas(self, classes):
        """How many of the chart's pixels have each class's colour."""
        script = """
            const {ctx, canvas} = Chart.getChart("chart"), style = getComputedStyle(canvas);
            const pixels = new DataView(ctx.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
            const colours = arguments[0]
                .map(name => parseInt(style.getPropertyValue("--" + name).slice(1) + "ff", 16));
            const areas = colours.map(() => 0);
            for (let at = 0; at < pixels.byteLength; at += 4)
                if (colours.includes(pixels.getUint32(at))) areas[colours.indexOf(pixels.getUint32(at))]++;
            return areas"""
        return self.run(script, classes)

    def targets(self):
        return self.texts("#events .what")

    def complaints(self):
        """Script errors, and whatever the content security policy refused."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]
