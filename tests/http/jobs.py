"""What the tests of jobs, datasets and trainings share."""

from tests.bench.images import add_noise, encode
from tests.daemon import wait_until
from tests.pictures import scene

QUICK = {"model": "rd", "sigma": 20}
# With a picture of 256 pixels a side, longer than any test waits.
ENDLESS = {"model": "foe-5x5", "sigma": 20, "method": "mmse", "chains": 16, "max_samples": 100000}
TWO_KEYS = [{"name": "ann", "key": "ann-key", "can_train": True}, {"name": "bob", "key": "bob-key"}]


def noisy_png(seed=0, side=48):
    return encode(add_noise(scene(side, seed=seed), 20, seed))


def submit(daemon, image, **options):
    reply = daemon.post("/v1/denoise", image, **{"async": "true", **options})
    assert reply.status == 202, reply.body
    return reply.json()["id"]


def look(daemon, job, **options):
    return daemon.get(f"/v1/jobs/{job}", **options).checked().json()


def finished(daemon, job, state="succeeded", **options):
    ended = look(daemon, job, wait=100, **options)
    assert ended["state"] == state, ended
    return ended


def result(daemon, job, **options):
    finished(daemon, job, **options)
    return daemon.get(f"/v1/jobs/{job}/result", **options).checked().body


def once(daemon, job, condition, **options):
    """The job, as soon as the condition holds for it. It must not end first."""

    def check():
        now = look(daemon, job, wait=0.05, **options)
        assert now["state"] in ("queued", "running"), now
        return now if condition(now) else None

    return wait_until(check)


def running(daemon, job, **options):
    return once(daemon, job, lambda now: now["state"] == "running", **options)


def upload_scenes(daemon, name="scenes", count=4, **options):
    files = [("image", f"{seed}.png", encode(scene(48, seed=seed))) for seed in range(count)]
    return daemon.post(f"/v1/datasets/{name}", files=files, **options).checked().json()
