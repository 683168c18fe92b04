"""The speed of each trainer, as a job on grey pictures."""

from collections.abc import Iterator

from tests.bench.daemon import serve
from tests.bench.plan import Plan
from tests.bench.results import Row

PAPER_CASE = "400 patches of 27×27, 8 passes"
PAPER_RECIPE = {"kind": "rd", "sigma": 15, "map_steps": 16, "patch": 27, "batch": 8, "steps": 400}


def training(plan: Plan) -> Iterator[Row]:
    paths = sorted((plan.data / "train" / "gray400").glob("*.png"))[: plan.images or 40]
    brief: dict[str, object] = {"steps": 1_000_000, "max_seconds": 5 * plan.seconds}
    recipes = [("rd", PAPER_CASE, PAPER_RECIPE)]
    recipes += [(kind, "a new model", brief | {"kind": kind}) for kind in ("rd", "foe", "gsm", "cascade")]
    recipes += [
        (name, "fine-tuning", brief | {"kind": "cascade", "from": name}) for name in ("fast", "quality")
    ]
    with serve(plan.program) as daemon:
        daemon.post_form("/v1/datasets/grey", [("image", path.name, path.read_bytes()) for path in paths])
        for subject, case, recipe in recipes:
            if not plan.wants(subject):
                continue
            job = {"name": "trained", "replace": True, "dataset": "grey", **recipe}
            metrics = daemon.wait(daemon.post_json("/v1/trainings", job))["metrics"]
            used = daemon.request("GET", "/v1/models/trained").checked().json()["training"]["recipe"]
            pixels = metrics["step"] * used["batch"] * used["patch"] ** 2
            yield Row(
                subject, case, {"seconds": metrics["seconds"], "pixel_rate": pixels / metrics["seconds"]}
            )
