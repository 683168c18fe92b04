"""Jobs, datasets and trainings on the page."""

import io
import zipfile

import numpy as np
import pytest

from tests.bench.images import add_noise, encode, psnr
from tests.browser.page import slow
from tests.product.scenes import noisy_file, scene

ENDLESS = {"kind": "rd", "from": "rd", "dataset": "scenes", "steps": 10**7, "patch": 16, "batch": 1}


@pytest.fixture
def trainer(start_daemon):
    """A daemon with the dataset "scenes": three grey pictures."""
    daemon = start_daemon(workers=1, grace_seconds=0)
    files = [("image", f"{side}.png", encode(scene(side, side)[..., 0])) for side in (48, 56, 64)]
    daemon.post("/v1/datasets/scenes", files=files).checked()
    return daemon


def states(daemon):
    return [job["state"] for job in daemon.get("/v1/jobs").json()["jobs"]]


def test_jobs_bear_their_files_names_and_a_double_click_does_one_thing(page, trainer):
    for name in ("first.png", "second.png"):
        reply = trainer.post("/v1/denoise?async=true&strength=0.5", files=[("image", name, noisy_file())])
        trainer.get(reply.headers["Location"], wait=60)
    trainer.post("/v1/trainings", document={"name": "own", **ENDLESS}).checked()
    page.driver.get(f"{trainer.url}/#jobs")
    page.shown("#job-list", "Training · own\nFrom rd, on scenes")
    page.shown("#job-list", "Denoise · second.png\nWith quality, strength 0.5")

    page.double_click("Cancel")
    page.shown("#confirmation", "Training · own")
    page.double_click("Stop it")
    page.shown("#job-list", "Cancelled")
    page.double_click("Delete")
    page.shown("#confirmation", "Training · own")
    assert states(trainer) == ["cancelled", "succeeded", "succeeded"]
    page.double_click("Delete it")
    page.until(lambda: len(page.find_all("#job-list li")) == 2)
    assert states(trainer) == ["succeeded", "succeeded"] and not page.find_all("dialog[open]")
    page.press("Download")
    expected = trainer.post("/v1/denoise", noisy_file(), strength=0.5).body
    assert page.downloaded("second-denoised.png") == expected


@pytest.mark.parametrize("section, selector", [("train", "#training-status"), slow("jobs", "#job-list")])
def test_a_training_is_followed_through_a_reload_and_a_restart(page, proxy, trainer, section, selector):
    proxy.behind = trainer
    job = trainer.post("/v1/trainings", document={"name": "own", **ENDLESS}).json()
    page.driver.get(f"{proxy.url}#{section}")
    page.shown(selector, "Running")
    trainer.stop()
    page.shown("#outage", "Trying again")
    trainer.start()
    trainer.post(f"/v1/jobs/{job['id']}/cancel").checked()
    page.shown(selector, "Cancelled")
    assert not page.find("#outage").is_displayed()


def test_a_training_ends_in_a_verdict_pictures_and_a_model_to_use(page, trainer):
    page.driver.get(f"{trainer.url}/#train")
    assert "laplacian" not in page.shown("#training-from", "fast").text
    page.find("#training-name").send_keys("own")
    page.driver.execute_script("arguments[0].value = 1", page.find("#training-seconds"))
    page.double_click("Start training")
    page.shown("#training-status", "on 1 picture that it did not train on")
    page.shown("#training-scope", "Only the grey part was trained. Colour pictures come out as with fast.")
    page.shown("#training-trial", "48.png with noise\nBefore: fast\nAfter: own")
    shown = [page.pixels(f"#training-trial :nth-child({place}) canvas")[..., 0] for place in (1, 2, 3)]
    noisy, before, after = (psnr(pixels, scene(48, 48)[..., 0]) for pixels in shown)
    assert noisy < 22 and min(before, after) > 28 and not np.array_equal(shown[1], shown[2])
    assert page.find_all("#loss-chart polyline") and states(trainer) == ["succeeded"]

    page.press("Start training")
    page.shown("#confirmation", "There is a model called “own”")
    page.press("Keep it")
    page.press("Use this model")
    page.upload({"noisy.png": noisy_file()})
    page.shown("#result-curl", "model=own")

    page.press("Models")
    page.press("own")
    score = trainer.get("/v1/models/own").json()["training"]["metrics"]["psnr"]
    details = page.shown("#model-detail", "PSNR now").text
    for words in ("Trained from fast.", "Made", "Dataset\nscenes", f"PSNR now\n{int(score)}."):
        assert words in details
    page.press("Delete")
    page.agree("Delete it")
    page.until(lambda: "own" not in page.find("#model-list").text)
    assert trainer.get("/v1/models/own").status == 404


def test_the_verdict_follows_the_score_and_its_error(page, start_daemon):
    daemon = start_daemon()
    model = daemon.get("/v1/models/rd").json()
    cases = {
        "Better than rd by 0.50 dB": {"psnr": 30.5},
        "Worse than rd by 0.50 dB": {"psnr": 29.5},
        "No clear change": {"psnr": 30.5, "psnr_gain_error": 0.3},
        "Not tested": {"psnr": 35, "held_out_images": 0},
    }
    for index, metrics in enumerate(cases.values()):
        metrics = {"psnr_before": 30, "psnr_gain_error": 0.1, "held_out_images": 2, **metrics}
        training = {"recipe": {"kind": "rd", "from": "rd"}, "metrics": metrics}
        daemon.request("PUT", f"/v1/models/case-{index}", document={**model, "training": training}).checked()
    page.driver.get(f"{daemon.url}/#models")
    for index, words in enumerate(cases):
        page.press(f"case-{index}")
        page.shown("#model-detail .verdict", words)


def test_loose_files_make_pairs_and_a_dataset_is_viewed_and_deleted(page, start_daemon):
    daemon = start_daemon()
    clean, other = encode(scene()), encode(add_noise(scene(), 5, seed=1))
    page.driver.get(f"{daemon.url}/#train")
    page.shown("#needs-dataset")
    assert not page.find("#training-start").is_enabled()
    page.find("#dataset-name").send_keys("shots")

    page.drop({"cat_noisy.png": noisy_file(), "cat_clean.png": clean, "<b>notes.txt": b"words"})
    page.press("Upload")
    page.shown("#dataset-status", "shots now holds 1 pair.")
    assert "curl" not in page.shown("#dataset-skipped", "<b>notes.txt").text
    page.upload({"long/dog.png": other}, "#dataset-files")
    page.upload({"short/dog.png": noisy_file()}, "#dataset-noisy")
    page.shown("#dataset-status", "1 clean picture, 1 noisy picture")
    page.press("Upload")
    page.shown("#dataset-status", "2 pairs")
    page.upload({"long/dog.png": other, "short/dog.png": noisy_file()}, "#dataset-files")
    page.shown("#dataset-status", "Two files are called dog.png")

    page.press("View")
    page.shown("#dataset-gallery", "noisy/cat.png")
    page.until(lambda: page.check_no_problem() or len(page.find_all("#dataset-gallery canvas")) == 4)
    page.press("Close")
    page.press("Delete")
    page.agree("Delete it")
    page.shown("#needs-dataset")
    assert daemon.get("/v1/datasets").json()["datasets"] == []


def test_dropped_folders_keep_their_names(page, start_daemon, tmp_path):
    daemon = start_daemon()
    for half, content in [("noisy", noisy_file()), ("clean", encode(scene()))]:
        (tmp_path / half).mkdir()
        (tmp_path / half / "a.png").write_bytes(content)
    page.driver.get(f"{daemon.url}/#train")
    page.shown("#dataset-name").send_keys("shots")
    data = {"items": [], "files": [str(tmp_path / "noisy"), str(tmp_path / "clean")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        page.devtools("Input.dispatchDragEvent", type=step, x=640, y=100, data=data)
    page.shown("#dataset-status", "1 clean picture, 1 noisy picture")
    page.press("Upload")
    page.shown("#dataset-status", "1 pair")


def test_refusals_on_the_way_to_a_training_are_in_the_pages_words(page, trainer):
    empty = io.BytesIO()
    zipfile.ZipFile(empty, "w").close()
    page.driver.get(f"{trainer.url}/#train")
    page.shown("#dataset-name").send_keys("none")
    page.upload({"nothing.zip": empty.getvalue()}, "#dataset-files")
    page.press("Upload")
    assert "not a zip" not in page.shown("#problem", "empty").text
    page.find("#training-name").send_keys("fast")
    page.press("Start training")
    page.shown("#problem", "a model that you can’t replace")

    trainer.post("/v1/trainings", document={**ENDLESS, "name": "wild", "rate": 1e6, "steps": 30}).checked()
    page.press("Jobs")
    assert "rate" not in page.shown("#job-list", "try more pictures").text
