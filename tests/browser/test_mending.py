"""Inpainting on the page: no mask and no result is lost."""

import io

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys

from tests.bench.images import decode, encode
from tests.browser.page import slow

GROUND = 90


def blemished(width=48):
    picture = np.full((48, width), GROUND, np.uint8)
    picture[22:26, width // 2 - 2:width // 2 + 2] = 255
    return picture


def paint_the_middle(page, url, files):
    page.driver.get(f"{url}#inpaint")
    page.upload(files)
    page.shown("#picture-size", "48")
    page.choose("#model", "rd")
    assert not page.find("#mend").is_enabled() and not page.find("#download").is_enabled()
    page.actions().drag_and_drop_by_offset(page.find("#canvas"), 8, 0).perform()


def looks_mended(page):
    """Neither the blemish nor the mask is in the middle of the stage, on either side of it."""
    pixels = page.on_stage().astype(int)
    middle = pixels[pixels.shape[0] // 3:, pixels.shape[1] // 3:]
    return np.abs(middle - GROUND).max() <= 2


def test_the_keyboard_paints_too(page, daemon):
    page.driver.get(f"{daemon.url}/#inpaint")
    page.upload({"scan.png": encode(blemished())})
    page.shown("#picture-size", "48 × 48")
    page.find("#canvas").send_keys("0")
    page.actions().key_down(Keys.SHIFT).send_keys(Keys.RIGHT).key_up(Keys.SHIFT).perform()
    page.press("Fill the painted area")
    page.press("Download")
    assert np.abs(decode(page.downloaded("scan-mended.png")).astype(int) - GROUND).max() <= 2


def test_a_fill_goes_on_elsewhere_and_its_result_stays_in_view(page, proxy):
    paint_the_middle(page, proxy.url, {"scan.png": encode(blemished()), "other.png": encode(blemished(60))})
    with proxy.holding("/v1/inpaint"):
        page.press("Fill the painted area")
        for label in ("Jobs", "Inpaint", "other.png", "scan.png"):
            page.press(label)
    page.shown("#result")
    page.until(lambda: looks_mended(page))

    page.actions().move_to_element_with_offset(page.find("#canvas"), -80, -80).click().perform()
    page.shown("#fill-again")
    assert looks_mended(page)
    page.press("Denoise")
    page.shown("#result-curl", "v1/denoise")
    page.press("Inpaint")
    page.shown("#result-curl", "v1/inpaint")
    page.until(lambda: looks_mended(page))
    assert len(proxy.queries("/v1/inpaint")) == 1 and not proxy.queries("/cancel")


def test_a_pinch_only_zooms(page, daemon):
    paint_the_middle(page, daemon.url, {"scan.png": encode(blemished())})
    page.press("Fill the painted area")
    page.shown("#result")
    zoom = page.find("#zoom-level").text
    for step, places in [("Start", [400]), ("Start", [400, 500]), ("Move", [380, 520]), ("End", [])]:
        points = [{"id": finger, "x": x, "y": 400} for finger, x in enumerate(places)]
        page.devtools("Input.dispatchTouchEvent", type=f"touch{step}", touchPoints=points)
    page.until(lambda: page.find("#zoom-level").text != zoom)
    assert page.find("#result").is_displayed() and not page.find("#fill-again").is_displayed()


def test_a_mask_is_not_lost_unasked(page, daemon):
    paint_the_middle(page, daemon.url, {"scan.png": encode(blemished())})
    page.press("Clear")
    assert not page.find("#mend").is_enabled() and not page.would_ask_before_leaving()
    page.press("Undo")
    assert page.would_ask_before_leaving()
    page.press("Close")
    page.agree("Keep it")
    page.press("Save mask")
    assert decode(page.downloaded("mask.png"))[22:26, 22:26].min() == 255


@pytest.mark.parametrize("format", ["webp", slow("png"), slow("jpeg")])
def test_a_turned_picture_is_mended(page, daemon, format):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(blemished(80)).save(file, format, exif=exif.tobytes(), lossless=True, quality=100)
    paint_the_middle(page, daemon.url, {f"turned.{format}": file.getvalue()})
    page.shown("#picture-size", "48 × 80")
    page.press("Fill the painted area")
    page.shown("#result")
    page.until(lambda: looks_mended(page))
