"""Denoising on the page: settings, views, stacks and downloads."""

import io
import zipfile

import numpy as np
import pytest
import tifffile
from selenium.webdriver import Keys

from tests.bench.images import add_noise, decode, encode
from tests.browser.page import slow
from tests.pictures import png
from tests.product.scenes import noisy_file, scene
from tests.series import noisy, textured

SMALL = encode(add_noise(scene(32, 24)[..., 0], 25, seed=0))


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, np.asarray(samples, np.uint16), **options)
    return file.getvalue()


def show_result_alone(page):
    page.find("#canvas").send_keys("1")
    page.find("#divider").send_keys(Keys.HOME)


def test_a_download_has_the_newest_settings_and_outlasts_any_click(page, daemon, proxy):
    page.open(proxy.url, {"a.png": noisy_file(), "b.png": SMALL})
    with proxy.holding("strength=1.05"):
        page.find("#strength").send_keys(Keys.RIGHT)
        page.press("Download")
        for label in ("Edges", "b.png", "Jobs"):
            page.press(label)
        page.shown("#work", "Saving a.png")
        assert page.would_ask_before_leaving()
    assert page.downloaded("a-denoised.png") == daemon.post("/v1/denoise", noisy_file(), strength=1.05).body
    assert not page.would_ask_before_leaving()


def test_cancelled_work_leaves_no_old_result_in_view(page, proxy):
    page.open(proxy.url, {"a.png": noisy_file()})
    with proxy.holding("strength=1.05"):
        page.find("#strength").send_keys(Keys.RIGHT)
        page.press("Cancel")
        page.shown("#stopped", "Cancelled")
        assert not page.find("#after-tag").is_displayed()
    page.press("Try again")
    page.shown("#result-curl", "strength=1.05")


def test_work_too_long_for_a_request_becomes_a_job(page, start_daemon):
    daemon = start_daemon(max_work_seconds=0.001)
    page.open(daemon.url, {"a.png": noisy_file()})
    assert [job["state"] for job in daemon.get("/v1/jobs").json()["jobs"]] == ["succeeded"]


def test_all_pictures_are_saved_at_once_under_distinct_names(page, daemon):
    files = {"one/é.png": noisy_file(), "two/É.png": SMALL, "bad.png": b"?", "x.tif": noisy_file("tiff")}
    page.open(daemon.url, files)
    page.until(lambda: len(page.find_all("#thumbnails canvas")) == 3)
    page.choose("#model", "fast")
    page.press("Apply to all")
    page.press("Download all")
    page.shown("#problem", "1 picture not saved. “bad.png”")
    page.press("Dismiss the error")
    with zipfile.ZipFile(io.BytesIO(page.downloaded("denoised.zip"))) as archive:
        saved = {name: archive.read(name) for name in archive.namelist()}
    sources = {"é-denoised.png": "one/é.png", "É-denoised-2.png": "two/É.png", "x-denoised.tif": "x.tif"}
    assert saved.keys() == sources.keys()
    for name, source in sources.items():
        assert saved[name] == daemon.post("/v1/denoise", files[source], model="fast").body


def test_several_pictures_are_offered_a_merge(page, daemon):
    files = {f"{seed}.png": png(noisy(textured(64), seed=seed)) for seed in range(3)}
    page.open(daemon.url, dict(list(files.items())[:1]))
    assert not page.find("#merge").is_displayed()
    page.upload(dict(list(files.items())[1:]))
    page.shown("#picture-name", "1.png")
    page.press("Merge into one")
    page.shown("#result-curl", "v1/merge?")
    page.press("Download")
    merged = daemon.post("/v1/merge", files=[("image", *file) for file in files.items()], reference=1)
    assert page.downloaded("1-merged.png") == merged.body


def test_settings_belong_to_their_picture(page, daemon):
    page.open(daemon.url, {"a.png": noisy_file()})
    page.choose("#model", "rd")
    page.press("More")
    page.find("#sigma").send_keys("40", Keys.TAB)
    page.shown("#result-curl", "sigma=40")
    page.press("More · 1 changed")
    page.upload({"b.png": SMALL})
    assert "sigma" not in page.shown("#result-curl", "@b.png").text
    assert (page.value("#model"), page.value("#sigma")) == ("quality", "")
    page.press("a.png")
    page.shown("#result-curl", "model=rd&method=map&sigma=40")
    assert page.find("#sigma").is_displayed() and page.value("#sigma") == "40"
    page.press("Reset")
    page.shown("#result-curl", "model=quality'")


@pytest.mark.parametrize("model", [slow("quality"), "gsm-pairwise"])
def test_every_view_comes_with_a_legend_and_changes_no_setting(page, proxy, model):
    page.open(proxy.url, {"small.png": SMALL})
    page.choose("#model", model)
    seen = set()
    for view, tag, legend in [
        ("Uncertainty", "Uncertainty", "Unsure ("),
        ("Edges", "Edge map", "Smoothed"),
        ("Noise", "Noise level", "Noisy ("),
        ("Result", "After", None),
    ]:
        page.press(view)
        page.shown("#after-tag", tag)
        assert legend in page.find("#legend").text if legend else not page.find("#legend").is_displayed()
        seen.add(page.on_stage().tobytes())
    assert len(seen) == 4 and page.value("#model") == model
    assert not proxy.queries("method=mmse&output=uncertainty")  # the result's own job holds it


@pytest.mark.parametrize("name", [slow("dim.tif"), "dim.png"])
def test_a_dim_picture_is_shown_and_saved_as_bright_as_it_should_look(page, daemon, name):
    dim = tiff(4 * add_noise(scene()[..., 0], 10, seed=0))
    if name.endswith("png"):
        dim = daemon.post("/v1/denoise", dim, format="png", strength=0).body
    page.open(daemon.url, {name: dim})
    show_result_alone(page)
    screen = page.on_stage()[..., 0]
    assert screen.mean() > 60
    for label, saved, tolerance in [("PNG, 8-bit", "dim-denoised.png", 0), ("JPEG", "dim-denoised.jpg", 2)]:
        page.choose("#format", label)
        page.press("Download")
        assert np.abs(decode(page.downloaded(saved)).astype(float) - screen).mean() <= tolerance


@pytest.mark.parametrize("layout", ["imagej", slow("interleaved")])
def test_a_stack_is_stepped_through_and_comes_back_whole(page, daemon, layout):
    stack = np.full((3, 2, 32, 48), 500.0) + np.random.default_rng(0).normal(0, 40, (3, 2, 32, 48))
    for index, plane in enumerate(stack.reshape(6, 32, 48)):
        plane[:, 8 * index:8 * index + 8] += 2000
    if layout == "imagej":
        file = tiff(stack, imagej=True, metadata={"axes": "ZCYX"})
    else:
        file = tiff(stack.transpose(0, 2, 3, 1), photometric="minisblack", planarconfig="contig")
    page.open(daemon.url, {"cells.tif": file})
    page.find("#canvas").send_keys("1")

    def bright_stripe():
        return page.on_stage()[..., 0].reshape(32, 6, 8).mean(axis=(0, 2)).argmax()

    for stepper, words, stripe in [("page", "2 of 3", 2), ("channel", "2 of 2", 3), ("page", "3 of 3", 5)]:
        page.shown(f"#stack-{stepper}").send_keys(Keys.RIGHT)
        page.shown(f"#stack-{stepper}-value", words)
        page.until(lambda: page.shown("#result") and bright_stripe() == stripe)
    page.press("Download")
    result = tifffile.imread(io.BytesIO(page.downloaded("cells-denoised.tif")))
    assert (result.shape, result.dtype) == (tifffile.imread(io.BytesIO(file)).shape, np.uint16)
    if layout == "imagej":
        page.choose("#format", "PNG, 8-bit")
        page.press("Download")
        assert decode(page.downloaded("cells-denoised-page-6.png"))[:, 40:].min() > 128


def test_a_moving_slider_solves_only_what_is_on_screen(page, daemon, proxy):
    file = encode(add_noise(scene(480, 320), 25, seed=0))
    page.open(proxy.url, {"large.png": file})
    show_result_alone(page)
    page.find("#canvas").send_keys("++++++")
    before = page.on_stage()
    page.actions().move_to_element_with_offset(page.find("#strength"), -100, 0).click_and_hold().perform()
    strength = page.value("#strength")
    page.until(lambda: np.abs(page.on_stage() - before.astype(int)).mean() > 2)
    glimpse = page.on_stage()
    assert all("region" in query for query in proxy.queries("strength="))
    _, _, width, height = map(int, proxy.queries("strength=")[-1]["region"].split(","))
    assert width * height < 480 * 320 / 10

    page.actions().release().perform()
    page.until(lambda: "region" not in proxy.queries("strength=")[-1] and not page.find_all("#work li"))
    page.until(lambda: np.abs(page.on_stage() - glimpse.astype(int)).max() <= 1)
    page.press("Download")
    assert page.downloaded("large-denoised.png") == daemon.post("/v1/denoise", file, strength=strength).body


@pytest.mark.parametrize("format", ["avif", slow("fits")])
def test_a_format_that_browsers_lack_is_shown_and_saved(page, daemon, format):
    file = daemon.post("/v1/denoise", noisy_file(), format=format, strength=0).checked().body
    page.open(daemon.url, {f"sky.{format}": file})
    page.shown("#picture-size", "96 × 64")
    page.until(lambda: page.find("#thumbnails canvas"))
    page.press("Download")
    assert page.downloaded(f"sky-denoised.{format}") == daemon.post("/v1/denoise", file).body
