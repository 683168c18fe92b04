"""Holds openapi.json to the daemon's routes, parameters and replies."""

import json
import re
import shutil
import subprocess

import jsonschema
import pytest

from tests.daemon import BUILD, ROOT, detail
from tests.product.scenes import is_denoised, mask_file, noisy_file

PATH = ROOT / "server/http/openapi.json"
DOCUMENT = json.loads(PATH.read_text())
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
TOOLS = ROOT / "node_modules/.bin"
needs_node = pytest.mark.skipif(not TOOLS.is_dir(), reason="`make node_modules` installs the OpenAPI tools")


def resolved(part):
    if "$ref" not in part:
        return part
    _, _, group, name = part["$ref"].split("/")
    return DOCUMENT["components"][group][name]


def closed(schema):
    """The same schema, but refusing the fields that it does not describe."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strictness = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return {**strictness, **{key: closed(value) for key, value in schema.items()}}


def check_reply(operation, reply):
    described = resolved(operation["responses"]["default" if reply.status >= 400 else str(reply.status)])
    sent_headers = {name for name in reply.headers if name.startswith(("X-", "Server-", "Location"))}
    assert sent_headers <= {*described.get("headers", {}), "X-Request-Id", "X-Content-Type-Options"}
    if reply.status == 204:
        return
    media_type = reply.headers.get_content_type()
    schema = described["content"][media_type]["schema"]
    if media_type.endswith("json"):
        whole = closed({**schema, "components": {"schemas": DOCUMENT["components"]["schemas"]}})
        jsonschema.Draft202012Validator(whole).validate(reply.json())


def test_it_is_served_with_the_daemons_version(daemon):
    assert daemon.get("/openapi.json").json() == DOCUMENT
    assert DOCUMENT["info"]["version"] == daemon.get("/health").json()["version"]


def test_it_lists_the_route_table():
    table = (ROOT / "server/http/routes/table.c").read_text()
    rows = re.findall(r'\{"([A-Z]+)", "(/[^"]*)", (FOR_\w+)', table)
    is_public = {(method, path): audience == "FOR_ANYONE" for method, path, audience in rows}
    assert {route: operation.get("security") == [] for route, operation in OPERATIONS.items()} == is_public


@pytest.mark.parametrize(
    "method, path",
    [
        ("POST", "/v1/denoise"),
        ("POST", "/v1/merge"),
        ("GET", "/v1/jobs"),
        ("GET", "/v1/jobs/{id}"),
        ("GET", "/v1/models/{name}/sample"),
    ],
)
def test_it_gives_the_parameters_that_the_daemon_takes(daemon, method, path):
    """A refusal lists the known names, or what one of them allows."""

    def refusal(name):
        body = noisy_file() if method == "POST" else None
        return detail(daemon.request(method, path.format(id="0", name="rd"), body, **{name: "?"}), 400)

    listed = (resolved(parameter) for parameter in OPERATIONS[method, path]["parameters"])
    schemas = {entry["name"]: resolved(entry["schema"]) for entry in listed if entry["in"] == "query"}
    known = re.search(r"\w+(, \w+)*$", refusal("nonsense"))[0].split(", ")
    for_another_route = {"/v1/denoise": {"reference"}, "/v1/merge": {"page"}}.get(path, set())
    assert set(known) - for_another_route == set(schemas)
    for name, schema in schemas.items():
        if "enum" in schema:
            assert ", ".join(schema["enum"]) in refusal(name)
        if "maximum" in schema:
            ends = re.search(r"from (\S+) to ([\d.e+]+)", refusal(name)).groups()
            assert [float(end) for end in ends] == pytest.approx([schema["minimum"], schema["maximum"]], 1e-5)


def test_every_operation_answers_as_described(start_daemon):
    daemon = start_daemon()
    untried = set(OPERATIONS)

    def call(method, path, /, body=None, status=200, piece="", **options):
        reply = daemon.request(method, re.sub(r"\{\w+\}", piece, path), body, **options)
        assert reply.status == status, reply.body
        check_reply(OPERATIONS[method, path], reply)
        untried.discard((method, path))
        return reply

    def finish(accepted):
        job = call("GET", "/v1/jobs/{id}", piece=accepted.json()["id"], wait=100).json()
        assert job["state"] == "succeeded", job
        return job["id"]

    for path in ("/", "/health", "/ready", "/metrics", "/openapi.json", "/v1/models"):
        call("GET", path)
    call("GET", "/web/{file}", piece="main.js")
    call("POST", "/v1/noise", noisy_file())
    call("POST", "/v1/denoise", noisy_file(), output="residual")
    call("POST", "/v1/denoise", b"not a picture", status=415)
    files = [("image", "a.png", noisy_file()), ("mask", "b.png", mask_file())]
    call("POST", "/v1/inpaint", files=files, model="gsm-pairwise", max_samples=4)
    call("POST", "/v1/merge", files=files[:1] * 2)

    job = finish(call("POST", "/v1/denoise", noisy_file(), status=202, **{"async": "true"}))
    call("GET", "/v1/jobs/{id}/result", piece=job)
    call("DELETE", "/v1/jobs/{id}", status=204, piece=job)

    model = call("GET", "/v1/models/{name}", piece="rd").body
    call("PUT", "/v1/models/{name}", model, status=201, piece="copy")
    call("GET", "/v1/models/{name}/picture", piece="copy")
    call("GET", "/v1/models/{name}/sample", piece="gsm-pairwise", width=8, height=8)

    files = [("image", "a.png", noisy_file()), ("image", "notes.txt", b"words")]
    assert call("POST", "/v1/datasets/{name}", files=files, status=201, piece="set").json()["skipped"]
    call("GET", "/v1/datasets/{name}", piece="set")
    call("GET", "/v1/datasets/{name}/file", piece="set", path="a.png")
    call("GET", "/v1/datasets")
    finish(call("POST", "/v1/evaluations", document={"model": "rd", "dataset": "set"}, status=202))
    recipe = {"name": "new", "kind": "rd", "dataset": "set", "steps": 2}
    finish(call("POST", "/v1/trainings", document=recipe, status=202))
    endless = call(
        "POST", "/v1/trainings", document={**recipe, "name": "other", "steps": 10**7}, status=202
    )
    call("POST", "/v1/jobs/{id}/cancel", piece=endless.json()["id"])
    call("GET", "/v1/jobs", limit=2)
    call("DELETE", "/v1/models/{name}", status=204, piece="copy")
    call("DELETE", "/v1/datasets/{name}", status=204, piece="set")
    assert not untried


@needs_node
def test_a_standard_validator_passes_it():
    assert json.loads(subprocess.check_output([TOOLS / "validate-api", PATH]))["valid"]


@needs_node
def test_a_generated_client_denoises_and_polls_a_training(start_daemon):
    folder = BUILD / "generated-client"  # under the checkout, so that node finds its modules
    folder.mkdir(exist_ok=True)
    shutil.copy(ROOT / "tests/product/client.js", folder)
    subprocess.run([TOOLS / "openapi-typescript", PATH, "-o", folder / "schema.d.ts"], check=True)
    (folder / "tsconfig.json").write_text(
        json.dumps({"extends": str(ROOT / "tsconfig.json"), "include": ["."]})
    )
    subprocess.run([TOOLS / "tsc", "--project", folder], check=True)

    daemon = start_daemon(api_key="a-key-for-the-generated-client")
    script = """import { exercise } from "./client.js";
        import { blob } from "node:stream/consumers";
        const [, url, key] = process.argv;
        console.log(JSON.stringify(await exercise(url, key, await blob(process.stdin))));"""
    command = ["node", "--input-type=module", "--eval", script, daemon.url, daemon.key]
    outcome = json.loads(subprocess.check_output(command, input=noisy_file(), cwd=folder))
    assert is_denoised(bytes(outcome["denoised"]))
    assert (outcome["state"], outcome["step"]) == ("succeeded", 2)
