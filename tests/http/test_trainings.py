"""Trainings, evaluations, and the models that users add."""

import numpy as np
import pytest

from tests.bench.images import decode, encode, psnr
from tests.daemon import detail, wait_until
from tests.http.jobs import (
    ENDLESS,
    QUICK,
    finished,
    look,
    noisy_png,
    once,
    result,
    running,
    submit,
    upload_scenes,
)
from tests.pictures import scene

RECIPE = {"name": "mine", "kind": "rd", "dataset": "scenes", "sigma": 20, "steps": 4, "batch": 2, "patch": 16}


def train(daemon, headers=None, **changes):
    reply = daemon.post("/v1/trainings", document={**RECIPE, **changes}, headers=headers)
    assert reply.status == 202, reply.body
    return reply.json()["id"]


def denoised(daemon, model, image=noisy_png(9), sigma=20):
    return daemon.post("/v1/denoise", image, model=model, sigma=sigma).checked().body


def put_copy(daemon, name, shipped, **options):
    return daemon.request("PUT", f"/v1/models/{name}", daemon.get(f"/v1/models/{shipped}").body, **options)


@pytest.mark.parametrize("kind", ["rd", "foe", "gsm", "cascade"])
def test_every_kind_trains_from_scratch_and_from_another(start_daemon, kind):
    daemon = start_daemon()
    upload_scenes(daemon)
    brief = {"kind": kind, "patch": 32, **({"sweeps": 1} if kind == "gsm" else {})}
    metrics = finished(daemon, train(daemon, **brief))["metrics"]
    assert metrics["step"] == 4 and metrics["loss_curve"] and metrics["psnr_before"] and metrics["psnr"]
    job = train(daemon, name="next", **brief, **{"from": "mine"})
    assert result(daemon, job) == daemon.get("/v1/models/next").body
    assert look(daemon, job)["metrics"]["psnr_before"] == pytest.approx(metrics["psnr"], abs=0.05)
    assert decode(denoised(daemon, "next")).shape == (48, 48)


def test_a_training_is_checked_before_it_is_accepted(daemon):
    upload_scenes(daemon)
    daemon.post("/v1/datasets/halves", files=[("noisy", "a.png", noisy_png(1))]).checked()
    for changes, status, words in [
        ({"name": None}, 400, "'name'"),
        ({"name": "Mine"}, 400, "name"),
        ({"name": "rd", "replace": True}, 409, "shipped"),
        ({"kind": "other"}, 400, "kind"),
        ({"stesp": 1}, 400, "stesp"),
        ({"from": "nothing"}, 400, "nothing"),
        ({"from": "foe-5x5"}, 400, "foe"),
        ({"dataset": "nothing"}, 404, "nothing"),
        ({"dataset": "halves"}, 422, "clean/"),
    ]:
        assert words in detail(daemon.post("/v1/trainings", document={**RECIPE, **changes}), status)
    assert "object" in detail(daemon.post("/v1/trainings", b"[]"), 400)


def test_a_name_is_taken_from_the_trainings_start_unless_replaced(start_daemon, store):
    daemon = start_daemon(**store)
    upload_scenes(daemon)
    endless = train(daemon, steps=10**8)
    assert "being trained" in detail(daemon.post("/v1/trainings", document=RECIPE), 409)
    daemon.post(f"/v1/jobs/{endless}/cancel").checked()

    job = train(daemon, headers={"Idempotency-Key": "first"})
    finished(daemon, job)
    first = denoised(daemon, "mine")
    assert train(daemon, headers={"Idempotency-Key": "first"}) == job
    assert "exists" in detail(daemon.post("/v1/trainings", document=RECIPE), 409)
    limited = finished(daemon, train(daemon, replace=True, steps=10**8, max_seconds=0.2, rate=0.05))
    assert limited["metrics"]["step"] < 10**8
    second = denoised(daemon, "mine")
    assert second != first
    daemon.kill()
    daemon.start()
    assert denoised(daemon, "mine") == second


@pytest.mark.parametrize("interruption", ["kill", "stop"])
def test_a_training_resumes_where_it_was(start_daemon, interruption):
    daemon = start_daemon(workers=1, checkpoint_seconds=0.05 if interruption == "kill" else 3600)
    upload_scenes(daemon)
    job = train(daemon, steps=10**8)
    before = once(daemon, job, lambda now: now["metrics"].get("seconds", 0) > 0.7)
    daemon.request("DELETE", "/v1/datasets/scenes").checked()
    getattr(daemon, interruption)()
    daemon.start()
    steps = [before["metrics"]["step"]]
    once(daemon, job, lambda now: steps.append(now["metrics"]["step"]) or steps[-1] > 1.5 * steps[0])
    assert min(steps) > 0.6 * steps[0]
    daemon.post(f"/v1/jobs/{job}/cancel").checked()


def test_a_training_that_diverges_fails_and_leaves_no_model(start_daemon):
    daemon = start_daemon()
    upload_scenes(daemon)
    job = finished(daemon, train(daemon, kind="cascade", patch=32, rate=1e5, steps=30), "failed")
    assert "diverged" in job["error"]["detail"]
    detail(daemon.get("/v1/models/mine"), 404)


def test_an_evaluation_agrees_with_a_measurement_from_outside(daemon):
    clean, noisy = [encode(scene(48, seed=seed)) for seed in (1, 2)], [noisy_png(seed) for seed in (1, 2)]
    halves = [
        (half, f"{i}.png", files[i]) for half, files in (("clean", clean), ("noisy", noisy)) for i in (0, 1)
    ]
    daemon.post("/v1/datasets/judged", files=halves).checked()
    request = {"model": "rd", "dataset": "judged", "sigma": 20, "prior_patches": 1}
    job = daemon.post("/v1/evaluations", document=request).checked().json()["id"]
    metrics = finished(daemon, job)["metrics"]
    results = [decode(denoised(daemon, "rd", file, sigma="auto")) for file in noisy]
    outside = np.mean([psnr(result, decode(file)) for result, file in zip(results, clean)])
    assert metrics["psnr"] == pytest.approx(outside, abs=0.03) and 0 < metrics["ssim"] < 1
    assert daemon.get(f"/v1/jobs/{job}/result").json() == metrics
    assert "method" in detail(daemon.post("/v1/evaluations", document={**request, "method": "guess"}), 400)


def test_an_uploaded_model_persists_until_it_is_deleted(start_daemon, store):
    daemon = start_daemon(**store)
    assert put_copy(daemon, "copy", "rd").status == 201
    assert "replace" in detail(put_copy(daemon, "copy", "foe-5x5"), 409)
    assert denoised(daemon, "copy") == denoised(daemon, "rd")
    assert put_copy(daemon, "copy", "foe-5x5", replace="true").status == 200
    daemon.kill()
    daemon.start()
    assert "copy" in [model["name"] for model in daemon.get("/v1/models").json()["models"]]
    assert denoised(daemon, "copy") == denoised(daemon, "foe-5x5")
    detail(daemon.request("PUT", "/v1/models/broken", b'{"version": 1}'), 400)
    assert "shipped" in detail(put_copy(daemon, "rd", "rd", replace="true"), 409)
    assert "shipped" in detail(daemon.request("DELETE", "/v1/models/rd"), 409)
    assert daemon.request("DELETE", "/v1/models/copy").status == 204
    detail(daemon.get("/v1/models/copy"), 404)
    detail(daemon.request("DELETE", "/v1/models/copy"), 404)


def test_a_waiting_job_keeps_the_model_that_it_was_sent_with(start_daemon):
    daemon, image = start_daemon(workers=1), noisy_png(3)
    put_copy(daemon, "copy", "rd").checked()
    blockers = [submit(daemon, noisy_png(1, 256), **ENDLESS) for _ in range(2)]
    for blocker in blockers:
        running(daemon, blocker)
    upload_scenes(daemon)
    request = {"model": "copy", "dataset": "scenes", "sigma": 20, "prior_patches": 0}
    job = daemon.post("/v1/evaluations", document=request).checked().json()["id"]
    put_copy(daemon, "copy", "foe-5x5", replace="true").checked()
    assert result(daemon, submit(daemon, image, **{**QUICK, "model": "copy"})) == denoised(
        daemon, "foe-5x5", image
    )
    daemon.request("DELETE", "/v1/models/copy").checked()
    assert look(daemon, job)["state"] == "queued"
    for blocker in blockers:
        daemon.post(f"/v1/jobs/{blocker}/cancel").checked()
    calm = daemon.post("/v1/evaluations", document={**request, "model": "rd"}).checked().json()["id"]
    assert finished(daemon, job)["metrics"]["psnr"] == finished(daemon, calm)["metrics"]["psnr"]


def test_daemons_on_one_database_share_everything(start_daemon, postgres):
    url = postgres.new_url()
    one, other = start_daemon(database=url), start_daemon(database=url)
    upload_scenes(one)
    finished(one, train(other))
    assert denoised(one, "mine") == denoised(other, "mine")
    put_copy(one, "mine", "rd", replace="true").checked()
    wait_until(lambda: denoised(other, "mine") == denoised(other, "rd"))
    other.request("DELETE", "/v1/models/mine").checked()
    wait_until(lambda: one.get("/v1/models/mine").status == 404)

    job = submit(one, noisy_png(1, 256), **ENDLESS)
    busy = wait_until(lambda: [daemon for daemon in (one, other) if daemon.metric("mrfd_running_work")])[0]
    (other if busy is one else one).post(f"/v1/jobs/{job}/cancel").checked()
    wait_until(lambda: busy.metric("mrfd_running_work") == 0)
