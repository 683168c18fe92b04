"""Drives the web page in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.daemon import PATIENCE_SECONDS

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server""".split()


class Page:
    def __init__(self, driver, folder):
        self.driver = driver
        self.folder = folder
        self.downloads = folder / "downloads"
        driver.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(self.downloads)}
        )
        self.resize(1280, 800)

    def resize(self, width, height, mobile=False):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def until(self, condition):
        passing = (NoSuchElementException, StaleElementReferenceException)
        return WebDriverWait(self.driver, PATIENCE_SECONDS, 0.05, passing).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def shown(self, selector, words=""):
        """Waits for an element to be visible with these words, and fails at once on an unexpected error."""

        def visible():
            assert selector == "#problem" or not self.find("#problem").is_displayed(), self.find(
                "#problem"
            ).text
            element = self.find(selector)
            return element.is_displayed() and words in element.text and element

        return self.until(visible)

    def press(self, label):
        path = f"//*[self::button or self::a or self::label or self::summary][normalize-space() = '{label}']"
        visible = self.until(
            lambda: [one for one in self.driver.find_elements(By.XPATH, path) if one.is_displayed()]
        )
        visible[0].click()

    def choose(self, selector, label):
        self.until(lambda: Select(self.find(selector)).select_by_visible_text(label) or True)

    def upload(self, name, content, selector="#files"):
        (self.folder / name).write_bytes(content)
        self.find(selector).send_keys(str(self.folder / name))

    def downloaded(self, name):
        self.until((self.downloads / name).exists)
        return (self.downloads / name).read_bytes()


@pytest.fixture(scope="session")
def driver():
    browser, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and chromedriver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service(chromedriver), options=options) as started:
        yield started


@pytest.fixture
def page(driver, tmp_path):
    """A test fails if the page threw, or broke its own security policy."""
    yield Page(driver, tmp_path)
    driver.get("about:blank")
    assert [entry["message"] for entry in driver.get_log("browser") if entry["source"] != "network"] == []
