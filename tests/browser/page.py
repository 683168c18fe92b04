"""The web page, with the steps that a user takes on it."""

import base64

import pytest
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.bench.images import decode
from tests.daemon import PATIENCE_SECONDS


def slow(*values):
    """A case that `make test` leaves out, since another one covers its kind."""
    return pytest.param(*values, marks=pytest.mark.slow)


class Page:
    def __init__(self, driver, folder, downloads):
        self.driver = driver
        self.folder = folder
        self.downloads = downloads
        self.is_chromium = hasattr(driver, "execute_cdp_cmd")
        if self.is_chromium:
            self.resize(1280, 800)

    def devtools(self, command, **parameters):
        if not self.is_chromium:
            pytest.skip("this needs Chromium's DevTools")
        return self.driver.execute_cdp_cmd(command, parameters)

    def resize(self, width, height, mobile=False):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile}
        self.devtools("Emulation.setDeviceMetricsOverride", **metrics)

    def until(self, condition):
        passing = (NoSuchElementException, StaleElementReferenceException)
        return WebDriverWait(self.driver, PATIENCE_SECONDS, 0.05, passing).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def value(self, selector):
        return self.find(selector).get_property("value")

    def check_no_problem(self):
        script = "return document.querySelector('#problem:not([hidden])')?.innerText"
        problem = self.driver.execute_script(script)
        assert not problem, problem

    def shown(self, selector, words=""):
        """Waits for an element to be visible with these words, and fails at once on an unexpected error."""

        def visible():
            if selector != "#problem":
                self.check_no_problem()
            element = self.find(selector)
            return element.is_displayed() and words in element.text and element

        return self.until(visible)

    def control(self, label):
        kinds = "self::button or self::a or self::label or self::summary"
        path = f"//*[{kinds}][normalize-space() = '{label}' or @aria-label = '{label}' or b = '{label}']"
        scope = (self.find_all("dialog[open]") or [self.driver])[0]
        return self.until(
            lambda: [one for one in scope.find_elements(By.XPATH, "." + path) if one.is_displayed()]
        )[0]

    def press(self, label):
        control = self.control(label)
        self.until(control.is_enabled)
        control.click()

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def double_click(self, label):
        control = self.control(label)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", control)
        self.actions().double_click(control).perform()

    def agree(self, label):
        self.shown("#confirmation")
        self.press(label)

    def choose(self, selector, label):
        self.until(lambda: Select(self.find(selector)).select_by_visible_text(label) or True)

    def upload(self, files, selector="#files"):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(content)
        self.find(selector).send_keys("\n".join(str(self.folder / name) for name in files))

    def open(self, url, files):
        """Loads the page, and waits for the first picture's result."""
        self.driver.get(url)
        self.upload(files)
        self.shown("#result")

    def drop(self, files, event="new DragEvent('drop', {dataTransfer: data, bubbles: true})"):
        script = f"""const data = new DataTransfer();
            for (const [name, bytes] of arguments[0]) data.items.add(new File([new Uint8Array(bytes)], name));
            document.body.dispatchEvent({event});"""
        self.driver.execute_script(script, [[name, list(content)] for name, content in files.items()])

    def downloaded(self, name):
        """Takes the file away, so that its name is free again."""
        file = self.downloads / name
        self.until(lambda: self.check_no_problem() or file.exists() and file.stat().st_size)
        content = file.read_bytes()
        file.unlink()
        return content

    def pixels(self, selector):
        script = "requestAnimationFrame(() => arguments[1](arguments[0].toDataURL()))"
        address = self.driver.execute_async_script(script, self.until(lambda: self.find(selector)))
        return decode(base64.b64decode(address.split(",")[1]))

    def on_stage(self):
        """The stage's pixels once it has been drawn, cut to the picture."""
        pixels = self.pixels("#canvas")
        covered = pixels[..., 3] == 255
        return pixels[covered.any(axis=1)][:, covered.any(axis=0), :3]

    def would_ask_before_leaving(self):
        script = "return dispatchEvent(new Event('beforeunload', {cancelable: true}))"
        return not self.driver.execute_script(script)
