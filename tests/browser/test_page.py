"""The web page, as a user meets it."""

import functools
import http.server
import subprocess
import threading

import numpy as np
import pytest
from selenium.webdriver import Keys

from tests.bench.images import decode, encode
from tests.browser.proxy import PREFIX
from tests.daemon import detail
from tests.product.scenes import is_denoised, noisy_file, scene

KEY = "a-key-for-the-browser-tests"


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
    page.open(daemon.url, {"noisy.png": noisy_file()})
    page.find("#canvas").send_keys("1")
    page.find("#divider").send_keys(Keys.END)
    assert np.array_equal(page.on_stage(), decode(noisy_file()))
    page.find("#divider").send_keys(Keys.HOME)
    result = decode(daemon.post("/v1/denoise", noisy_file()).body)
    assert np.array_equal(page.on_stage(), result)
    page.find("#canvas").send_keys("++++")
    assert np.array_equal(page.on_stage(), result.repeat(4, axis=0).repeat(4, axis=1))


def test_the_curl_line_gives_the_download_and_a_name_stays_text(page, daemon):
    name = "-<img src=x onerror=alert(1)> it's $(false) `x`"
    page.open(daemon.url, {f"{name}.png": noisy_file()})
    assert page.find("#picture-name").text == f"{name}.png"
    page.choose("#model", "rd")
    page.find("#strength").send_keys(Keys.RIGHT)
    page.choose("#format", "TIFF, 16-bit")
    line = page.shown("#result-curl pre", "model=rd&method=map&strength=1.05&format=tiff").text
    page.press("Download")
    saved = page.downloaded(page.until(lambda: list(page.downloads.glob("*-denoised.tif")))[0].name)
    subprocess.run(["bash", "-c", f"{line} --silent --noproxy '*'"], cwd=page.folder, check=True)
    assert (page.folder / f"{name}-denoised.tif").read_bytes() == saved
    assert decode(saved).dtype == np.uint16


def test_the_curl_line_lets_the_server_name_a_result_of_unknown_format(page, daemon):
    page.open(daemon.url, {"shot.heic": noisy_file("jpeg")})
    line = page.find("#result-curl pre").text
    subprocess.run(["bash", "-c", f"{line} --silent --noproxy '*'"], cwd=page.folder, check=True)
    assert is_denoised((page.folder / "shot-denoised.jpg").read_bytes())


@pytest.mark.parametrize("by_pasting", [False, True])
def test_pictures_can_be_dropped_and_pasted(page, daemon, by_pasting):
    if by_pasting and not page.is_chromium:
        pytest.skip("Firefox lets no script put files in a paste event")
    page.driver.get(f"{daemon.url}/#jobs")
    paste = ["new ClipboardEvent('paste', {clipboardData: data, bubbles: true})"] if by_pasting else []
    page.drop({"a.png": noisy_file(), "b.png": noisy_file(), "c.png": noisy_file()}, *paste)
    page.shown("#result-curl", "@a.png")
    page.double_click("Close")
    for name in ("b.png", "c.png"):
        page.shown("#result-curl", f"@{name}")
        page.press("Close")
    page.shown("#welcome")


def test_an_error_names_the_file_and_nothing_that_the_page_lacks(page, proxy):
    page.driver.get(proxy.url)
    page.upload({"cut.png": b"not a picture at all"})
    said = page.shown("#problem", "“cut.png”: the file is not a").text
    assert "curl" not in said
    page.upload({"noisy.png": noisy_file()})
    page.shown("#result")
    proxy.is_cut = True
    page.press("Edges")
    page.shown("#outage", "can’t be reached")
    proxy.is_cut = False
    page.shown("#after-tag", "Edge map")
    assert not page.find("#outage").is_displayed()


def test_a_key_is_tried_before_it_is_kept_and_can_be_given_up(page, start_daemon):
    daemon = start_daemon(api_key=KEY)
    page.driver.get(daemon.url)
    page.shown("#key")
    page.press("Cancel")
    page.shown("#problem", "press Key")
    page.press("Key")
    page.shown("#key").send_keys(KEY, Keys.ENTER)
    page.until(lambda: not page.find("#key").is_displayed())

    page.press("Key")
    page.shown("#key").send_keys("mistyped", Keys.ENTER)
    page.shown("#key-reason", "not accepted")
    page.press("Cancel")
    page.upload({"noisy.png": noisy_file()})
    assert "Bearer $KEY" in page.shown("#result-curl").text
    assert KEY not in page.driver.page_source

    page.press("Key")
    page.press("Sign out")
    page.shown("#key-reason", "Ask whoever runs it")
    assert page.driver.execute_script("return sessionStorage.length") == 0


def test_the_api_is_described_without_leaving_the_page(page, daemon):
    page.open(daemon.url, {"noisy.png": noisy_file()})
    page.press("API")
    page.press("POST /v1/denoise Remove noise from a picture")
    page.shown("#routes", "chroma_strength")
    page.press("Denoise")
    page.shown("#picture-name", "noisy.png")


def tour(page, url):
    """A request, a job, a download and each section."""
    page.open(url, {"noisy.png": noisy_file()})
    assert f"{url}v1/denoise" in page.find("#result-curl").text
    page.choose("#model", "gsm-pairwise")
    page.press("Download")
    assert is_denoised(page.downloaded("noisy-denoised.png"))
    for section, selector, words in [
        ("Jobs", "#job-list", "Succeeded"),
        ("Train", "#training-from", "quality"),
        ("Models", "#model-detail", f"{url}v1/models/quality/picture"),
        ("API", "#routes", "/v1/jobs"),
    ]:
        page.press(section)
        page.shown(selector, words)


def test_it_works_under_a_path_prefix(page, proxy):
    tour(page, proxy.url)
    assert all(path.startswith(PREFIX) for path in proxy.paths)


@pytest.mark.slow
def test_it_works_over_tls(page, start_daemon, tmp_path):
    files = {"tls_certificate": tmp_path / "certificate.pem", "tls_key": tmp_path / "key.pem"}
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        + ["-subj", "/CN=mrfd", "-out", files["tls_certificate"], "-keyout", files["tls_key"]],
        check=True,
        capture_output=True,
    )
    tour(page, f"https://127.0.0.1:{start_daemon(**files).port}/")


def test_models_show_their_filters_and_a_sample(page, daemon):
    page.driver.get(f"{daemon.url}/#models")
    page.shown("#model-detail", "/v1/models/quality/picture")
    page.shown("#model-list", "Best quality · Quick")
    page.press("gsm-pairwise")
    page.shown("#model-detail", "seed=1")
    assert page.find("canvas.pixels").get_attribute("width") == "64"
    page.press("Denoise with it")
    page.upload({"small.png": encode(scene(16, 16))})
    page.shown("#result-curl", "model=gsm-pairwise")


def test_it_fits_a_phone_and_follows_dark_mode(page, daemon):
    page.resize(340, 700, mobile=True)
    page.open(daemon.url, {"noisy.png": noisy_file()})
    for section in ("Inpaint", "Jobs", "Train", "Models", "Denoise"):
        page.press(section)
        page.shown("nav [aria-current]", section)
        widths = (
            "return [...document.querySelectorAll('html, main, nav')].map(e => e.scrollWidth - e.clientWidth)"
        )
        assert page.driver.execute_script(widths) == [0, 0, 0], section
    for section, selector in [("Denoise", "#download"), ("Inpaint", "#mend"), ("Inpaint", "#download")]:
        page.press(section)
        box = page.shown(selector).rect
        assert box["y"] + box["height"] <= 700 and box["x"] + box["width"] <= 340
    for scheme, background in [("dark", "rgba(20, 20, 20, 1)"), ("light", "rgba(246, 246, 246, 1)")]:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.devtools("Emulation.setEmulatedMedia", features=features)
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
    log = page.driver.get_log("browser") if page.is_chromium else []
    assert all("CORS" in entry["message"] for entry in log if entry["source"] != "network")
