"""Drives the web page in headless Chromium and, among the slow tests, in Firefox."""

import os
import shutil
import threading

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.remote.file_detector import UselessFileDetector

from tests.browser.firefox import firefox
from tests.browser.page import Page, slow
from tests.browser.proxy import Proxy

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server""".split()


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def chromium_driver(downloads):
    browser, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and chromedriver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.accept_insecure_certs = True
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service(chromedriver), options=options) as driver:
        behaviour = {"behavior": "allow", "downloadPath": str(downloads)}
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
        yield driver


@pytest.fixture(scope="session")
def firefox_driver(downloads, tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("Firefox is not on the PATH")
    with firefox(program, tmp_path_factory.mktemp("profile"), downloads) as connection:
        driver = webdriver.Remote(
            connection, options=webdriver.FirefoxOptions(), file_detector=UselessFileDetector()
        )
        driver.set_window_size(1280, 880)
        yield driver


@pytest.fixture(params=["chromium", slow("firefox")])
def page(request, tmp_path, downloads):
    """In Chromium, a test fails if the page threw, or broke its own security policy."""
    driver = request.getfixturevalue(f"{request.param}_driver")
    opened = Page(driver, tmp_path, downloads)
    yield opened
    driver.get("about:blank")
    for file in downloads.iterdir():
        file.unlink()
    if opened.is_chromium:
        assert [entry["message"] for entry in driver.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def proxy(daemon):
    """In front of the shared daemon, until a test sets `behind` to its own."""
    with Proxy(daemon) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()
