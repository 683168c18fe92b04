"""Makes the stores that test_release_store.py opens, with the program of release 0.1.0:

    MRFD=path/to/that/mrfd python3 -m tests.http.release_store.make

Each zip holds one database's store, and what that program answered while it had it.
"""

import json
import re
import sqlite3
import subprocess
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.daemon import Daemon, wait_until
from tests.http.jobs import finished, look, noisy_png, once, submit, upload_scenes
from tests.http.support import begin_post, status_from
from tests.postgres import Postgres

FOLDER = Path(__file__).parent
KEYS = [{"name": name, "key": name, "can_train": True} for name in ("lab/ann", "bob")]
OWNER = "lab/ann"
DATASET = "private-scenes"
ENDLESS_STEPS = 10**8
BRIEF = {"dataset": DATASET, "sigma": 20, "batch": 2, "patch": 24}
CASCADE = {**BRIEF, "kind": "cascade", "stages": [[2, 16, 16], [2, 16, 16]], "hidden": 0, "camera_share": 0}


def change_store(sql: str, data_dir: Path, server: Postgres | None, url: str | None) -> None:
    if server:
        server.query(sql, url)
    else:
        with closing(sqlite3.connect(data_dir / "store.sqlite")) as database:
            database.executescript(sql)


def shortening(steps: int) -> str:
    """Ends the endless training a few steps after its checkpoint, as a recipe's `steps` may."""
    return f"UPDATE mrfd_jobs SET parameters = replace(parameters, '{ENDLESS_STEPS}', '{steps}');"


def train(daemon: Daemon, **recipe: Any) -> str:
    return str(daemon.post("/v1/trainings", document=recipe).checked().json()["id"])


def denoise(daemon: Daemon, model: str, picture: bytes) -> bytes:
    return daemon.post("/v1/denoise", picture, model=model, sigma=20).checked().body


def submit_while_stopping(daemon: Daemon, picture: bytes) -> None:
    """A daemon that is stopping accepts the upload that has begun, and leaves its job in the queue."""
    path = "/v1/denoise?model=prior&sigma=20&async=true"
    peer = begin_post(daemon, path, len(picture), picture[:1], daemon.key)
    wait_until(lambda: daemon.metric("mrfd_open_requests") == 2)
    daemon.process.terminate()
    wait_until(lambda: daemon.events("stopping"))
    peer.sendall(picture[1:])
    assert status_from(peer) == 202
    daemon.process.wait()
    daemon.stop()


def fill(daemon: Daemon, archive: zipfile.ZipFile) -> dict[str, Any]:
    picture = noisy_png(9)
    archive.writestr("noisy.png", picture)
    upload_scenes(daemon, DATASET)
    finished(daemon, train(daemon, name="cascade", steps=300, **CASCADE))
    finished(daemon, train(daemon, name="prior", kind="rd", steps=20, **BRIEF))
    daemon.request("PUT", "/v1/models/uploaded", daemon.get("/v1/models/rd").body, key="bob").checked()
    done = finished(daemon, submit(daemon, picture, model="cascade", sigma=20))
    archive.writestr("result.png", daemon.get(f"/v1/jobs/{done['id']}/result").body)
    for model in ("cascade", "prior", "uploaded"):
        archive.writestr(f"{model}.json", daemon.get(f"/v1/models/{model}").body)
        archive.writestr(f"{model}.png", denoise(daemon, model, picture))
    record = {"done": done, "dataset": daemon.get(f"/v1/datasets/{DATASET}").json()}
    training = train(daemon, name="resumed", steps=ENDLESS_STEPS, **CASCADE)
    once(daemon, training, lambda job: job["metrics"].get("step", 0) > 500)
    submit_while_stopping(daemon, picture)
    return {**record, "training": training}


def save_store(daemon: Daemon, server: Postgres | None, archive: zipfile.ZipFile) -> int:
    """Returns the step of the checkpoint, which is at byte 1076 of it."""
    if server:
        dump = [f"{server.programs()}/pg_dump", "--no-owner", "--inserts", server.url]
        script = subprocess.check_output(dump, text=True)
        # Without a schema of their own, the tables go where the connection says.
        script = re.sub(r"^(--|\\|SELECT pg_catalog.set_config).*\n", "", script, flags=re.MULTILINE)
        archive.writestr("store.sql", script.replace("public.", ""))
    else:
        archive.write(daemon.data_dir / "store.sqlite", "store.sqlite")
    query = "SELECT bytes FROM mrfd_chunks JOIN mrfd_links USING (file) WHERE name = 'checkpoint'"
    if server:
        checkpoint = bytes.fromhex(server.query(query)[2:])
    else:
        with closing(sqlite3.connect(daemon.data_dir / "store.sqlite")) as database:
            (checkpoint,) = database.execute(query).fetchone()
    return int.from_bytes(checkpoint[1076:1080], "little")


def make(name: str, server: Postgres | None) -> None:
    settings: dict[str, Any] = {"database": server.url} if server else {}
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(FOLDER / f"{name}.zip", "w", zipfile.ZIP_LZMA) as archive,
    ):
        daemon = Daemon(Path(folder), api_keys=KEYS, workers=1, **settings)
        try:
            daemon.key = OWNER
            record = fill(daemon, archive)
            record["step"] = save_store(daemon, server, archive)
            change_store(shortening(record["step"] + 20), daemon.data_dir, server, None)
            daemon.start()
            finished(daemon, record["training"])
            record["loss_curve"] = look(daemon, record["training"])["metrics"]["loss_curve"]
            archive.writestr("resumed.png", denoise(daemon, "resumed", archive.read("noisy.png")))
            archive.writestr("record.json", json.dumps(record))
        finally:
            daemon.stop()


if __name__ == "__main__":
    make("sqlite", None)
    with Postgres() as postgres:
        make("postgres", postgres)
