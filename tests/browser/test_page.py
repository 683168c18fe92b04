"""The web page, as a user meets it."""

import base64
import functools
import http.server
import io
import subprocess
import threading

import numpy as np
import pytest
import tifffile
from selenium.webdriver import ActionChains, Keys

from tests.bench.images import add_noise, decode, encode
from tests.daemon import detail
from tests.product.scenes import is_denoised, noisy_file, scene

KEY = "a-key-for-the-browser-tests"


def on_stage(page):
    """The stage's pixels once it has been drawn, cut to the picture."""
    address = page.driver.execute_async_script(
        "requestAnimationFrame(() => arguments[0](document.getElementById('canvas').toDataURL()))"
    )
    pixels = decode(base64.b64decode(address.split(",")[1]))
    covered = pixels[..., 3] == 255
    return pixels[covered.any(axis=1)][:, covered.any(axis=0), :3]


def open_noisy(page, daemon, name="noisy.png"):
    page.driver.get(daemon.url)
    page.upload(name, noisy_file())
    page.shown("#result")


def test_it_loads_only_its_own_files_under_a_strict_policy(page, daemon):
    policy = daemon.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert "no such file" in detail(daemon.get("/web/absent.js"), 404)
    page.driver.get(daemon.url)
    page.press("Try a sample")
    assert "σ 2" in page.shown("#figures").text
    loaded = page.driver.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert len(loaded) > 10 and all(address.startswith(daemon.url + "/") for address in loaded)


def test_the_keyboard_compares_and_zooms_down_to_pixels(page, daemon):
    open_noisy(page, daemon)
    page.find("#canvas").send_keys("1")
    page.find("#divider").send_keys(Keys.END)
    assert np.array_equal(on_stage(page), decode(noisy_file()))
    page.find("#divider").send_keys(Keys.HOME)
    result = decode(daemon.post("/v1/denoise", noisy_file()).body)
    assert np.array_equal(on_stage(page), result)
    page.find("#canvas").send_keys("++++")
    assert np.array_equal(on_stage(page), result.repeat(4, axis=0).repeat(4, axis=1))


def test_the_curl_line_gives_the_download_and_a_name_stays_text(page, daemon):
    name = "-<img src=x onerror=alert(1)> it's $(false) `x`"
    open_noisy(page, daemon, f"{name}.png")
    assert page.find("#picture-name").text == f"{name}.png"
    page.choose("#model", "rd")
    page.find("#strength").send_keys(Keys.RIGHT)
    page.choose("#format", "TIFF, 16-bit")
    line = page.shown("#result-curl pre", "model=rd&method=map&strength=1.05&format=tiff").text
    page.press("Download")
    saved = page.until(lambda: list(page.downloads.glob("*-denoised.tif")))[0].read_bytes()
    subprocess.run(["bash", "-c", f"{line} --silent --noproxy '*'"], cwd=page.folder, check=True)
    assert (page.folder / f"{name}-denoised.tiff").read_bytes() == saved
    assert decode(saved).dtype == np.uint16


def test_a_stack_is_previewed_and_comes_back_whole(page, daemon):
    stack, file = np.stack([16 * add_noise(scene()[..., 0], 10, seed) for seed in range(2)]), io.BytesIO()
    tifffile.imwrite(file, stack.astype(np.uint16), photometric="minisblack")
    page.driver.get(daemon.url)
    page.upload("cells.tif", file.getvalue())
    page.shown("#result")
    assert on_stage(page).mean() > 60  # twelve bits shown as sixteen would be nearly black
    page.press("Download")
    result = decode(page.downloaded("cells-denoised.tif"))
    assert (result.shape, result.dtype) == (stack.shape, np.uint16)


def test_every_view_is_shown(page, daemon):
    page.driver.get(daemon.url)
    page.upload("small.png", encode(add_noise(scene(32, 24)[..., 0], 25, seed=0)))
    page.shown("#result")
    seen = [on_stage(page).tobytes()]
    for view, tag in [("Removed", "What was removed"), ("Edges", "Edge map"), ("Uncertainty", "Uncertainty")]:
        page.press(view)
        if view == "Uncertainty":
            page.press("Sample with gsm-3x3")
        page.shown("#after-tag", tag)
        seen.append(on_stage(page).tobytes())
    assert len(set(seen)) == 4
    assert "converged" in page.find("#facts").text


@pytest.mark.parametrize(
    "event", ["new DragEvent('drop', {dataTransfer: data", "new ClipboardEvent('paste', {clipboardData: data"]
)
def test_pictures_can_be_dropped_and_pasted(page, daemon, event):
    page.driver.get(f"{daemon.url}/#jobs")
    script = f"""const data = new DataTransfer();
        for (const name of ['a.png', 'b.png']) data.items.add(new File([new Uint8Array(arguments[0])], name));
        document.body.dispatchEvent({event}, bubbles: true}}));"""
    page.driver.execute_script(script, list(noisy_file()))
    page.shown("#result-curl", "@a.png")
    page.press("Close")
    page.shown("#result-curl", "@b.png")
    page.press("Close")
    page.shown("#welcome")


def test_errors_come_in_words(page, start_daemon):
    daemon = start_daemon()
    page.driver.get(daemon.url)
    page.upload("cut.png", b"not a picture at all")
    assert detail(daemon.post("/v1/denoise", b"not a picture at all"), 415)[1:] in page.shown("#problem").text
    daemon.stop()
    page.upload("noisy.png", noisy_file())
    page.shown("#problem", "can’t be reached")


@pytest.mark.parametrize("tool", ["pointer", "keyboard"])
def test_a_painted_blemish_is_filled_in(page, daemon, tool):
    clean = np.full((48, 48), 90)
    blemished = clean.copy()
    blemished[22:26, 22:26] = 255
    page.driver.get(f"{daemon.url}/#inpaint")
    page.upload("scan.png", encode(blemished))
    page.shown("#picture-size", "48 × 48")
    page.choose("#model", "rd")
    assert not page.find("#mend").is_enabled()
    if tool == "pointer":
        ActionChains(page.driver).drag_and_drop_by_offset(page.find("#canvas"), 8, 0).perform()
    else:
        page.find("#canvas").send_keys(Keys.SHIFT, Keys.RIGHT)
    page.press("Fill the painted area")
    page.press("Download")
    assert np.abs(decode(page.downloaded("scan-mended.png")) - clean).max() <= 2


def test_a_training_is_started_watched_and_cancelled(page, start_daemon):
    daemon = start_daemon()
    page.driver.get(f"{daemon.url}/#train")
    page.shown("#dataset-name").send_keys("pictures")
    page.upload("one.png", encode(scene()), "#dataset-files")
    page.upload("<b>notes.txt", b"words", "#dataset-files")
    page.press("Upload")
    page.shown("#dataset-skipped", "<b>notes.txt")
    page.choose("#training-dataset", "pictures")
    page.choose("#training-from", "rd")
    page.find("#training-name").send_keys("own")
    page.press("Start training")
    page.until(lambda: page.find("#loss-chart polyline"))
    page.shown("#training-figures", "PSNR now")
    page.press("Jobs")
    page.shown("#job-list", "Training · own")
    page.press("Cancel")
    page.shown("#job-list", "Cancelled")
    page.press("Delete")
    page.shown("#no-jobs")
    assert daemon.get("/v1/jobs").json()["jobs"] == []


def test_models_show_their_filters_and_a_sample(page, daemon):
    page.driver.get(f"{daemon.url}/#models")
    page.shown("#model-detail", "/v1/models/quality/picture")
    page.driver.find_element("xpath", "//button[b = 'gsm-pairwise']").click()
    page.shown("#model-detail", "seed=1")
    assert page.find("canvas.pixels").get_attribute("width") == "64"
    page.press("Denoise with it")
    page.upload("small.png", encode(scene(16, 16)))
    page.shown("#result-curl", "model=gsm-pairwise")


def test_it_asks_for_a_key_until_one_fits_and_never_shows_it(page, start_daemon):
    daemon = start_daemon(api_key=KEY)
    page.driver.get(daemon.url)
    page.shown("#key").send_keys("wrong", Keys.ENTER)
    page.shown("#key-reason", "not accepted")
    page.find("#key").send_keys(KEY, Keys.ENTER)
    page.upload("noisy.png", noisy_file())
    assert "Bearer $KEY" in page.shown("#result-curl").text
    assert KEY not in page.driver.page_source


def test_it_fits_a_phone_and_follows_dark_mode(page, daemon):
    page.resize(340, 700, mobile=True)
    open_noisy(page, daemon)
    for section in ("Inpaint", "Jobs", "Train", "Models", "Denoise"):
        page.press(section)
        page.shown("nav [aria-current]", section)
        widths = (
            "return [...document.querySelectorAll('html, main, nav')].map(e => e.scrollWidth - e.clientWidth)"
        )
        assert page.driver.execute_script(widths) == [0, 0, 0], section
    for scheme, background in [("dark", "rgba(20, 20, 20, 1)"), ("light", "rgba(246, 246, 246, 1)")]:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        assert page.find("body").value_of_css_property("background-color") == background


@pytest.fixture
def other_site(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server.server_port
        server.shutdown()


def test_a_front_end_on_a_listed_origin_calls_the_api_with_a_key(page, start_daemon, other_site):
    daemon = start_daemon(api_key=KEY, allowed_origins=f"http://localhost:{other_site}")
    script = """const [url, key, bytes, done] = arguments;
        fetch(url, {method: 'POST', headers: {Authorization: `Bearer ${key}`}, body: new Uint8Array(bytes)})
          .then(async (r) => [r.status, r.headers.get('X-Model'), [...new Uint8Array(await r.arrayBuffer())]])
          .then(done, () => done('blocked'));"""

    def call(key):
        return page.driver.execute_async_script(
            script, f"{daemon.url}/v1/denoise?model=rd", key, list(noisy_file())
        )

    page.driver.get(f"http://localhost:{other_site}")
    status, model, body = call(KEY)
    assert (status, model) == (200, "rd") and is_denoised(bytes(body))
    assert call("wrong")[0] == 401
    page.driver.get(f"http://127.0.0.1:{other_site}")
    assert call(KEY) == "blocked"
    assert all(
        "CORS" in entry["message"] for entry in page.driver.get_log("browser") if entry["source"] != "network"
    )
