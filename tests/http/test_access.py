"""Keys, rights, foreign pages, CORS and TLS."""

import json
import stat
import subprocess

import pytest

from tests.daemon import detail, run_mrfd, wait_until

APP = "https://app.example"
KEYS = [{"name": "ada", "key": "ada-secret", "can_train": True}, {"name": "bob", "key": "bob-secret"}]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.0.0.1:1234", "[::1]:8080"])
def test_loopback_names_pass(daemon, host):
    assert daemon.get("/metrics", headers={"Host": host, "Origin": f"http://{host}"}).status == 200


@pytest.mark.parametrize(
    "headers, remedy",
    [
        ({"Host": "evil.example"}, "allowed_hosts"),
        ({"Host": "localhost.evil.example"}, "allowed_hosts"),
        ({"Host": "127.0.0.1.evil.example:8080"}, "allowed_hosts"),
        ({"Host": "evil.example", "Origin": "http://evil.example"}, "allowed_hosts"),
        ({"Origin": "https://evil.example"}, "allowed_origins"),
        ({"Origin": "http://127.0.0.1:3000"}, "allowed_origins"),
        ({"Origin": "null"}, "allowed_origins"),
        ({"Sec-Fetch-Site": "cross-site"}, "allowed_origins"),
    ],
)
def test_foreign_pages_are_refused(daemon, headers, remedy):
    reply = daemon.get("/metrics", headers=headers)
    assert remedy in detail(reply, 403)
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_link_from_elsewhere_opens_public_pages(daemon):
    assert daemon.get("/health", headers={"Sec-Fetch-Site": "cross-site"}).status == 200


def test_a_proxy_is_let_in_by_its_name(start_daemon):
    daemon = start_daemon(allowed_hosts="photos.example")
    own_page = {"Host": "photos.example:8443", "Origin": "https://photos.example:8443"}
    assert daemon.get("/metrics", headers=own_page).status == 200
    assert detail(daemon.get("/metrics", headers={"Host": "photos.example.org"}), 403)


def test_keys_are_required_named_and_never_logged(start_daemon, tmp_path):
    (tmp_path / "keys.json").write_text(json.dumps(KEYS[1:]))
    daemon = start_daemon(api_key="main-secret\n", api_keys=KEYS[:1], api_keys_file=tmp_path / "keys.json")
    for key in ("", "wrong-secret", "ada-secre", "ada-secret2"):
        reply = daemon.get("/metrics", key=key, token="ada-secret")
        assert "Bearer" in detail(reply, 401)
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert [daemon.get(path, key="").status for path in ("/health", "/ready")] == [200, 200]
    assert all(daemon.get("/metrics", key=f"{name}-secret").status == 200 for name in ("main", "ada", "bob"))
    daemon.stop()
    assert {line.get("caller") for line in daemon.events("request")} == {None, "default", "ada", "bob"}
    assert "secre" not in daemon.log()


def test_changing_models_is_a_right(start_daemon):
    daemon = start_daemon(api_keys=KEYS)
    assert "can_train" in detail(daemon.request("DELETE", "/v1/models/mine", key="bob-secret"), 403)
    assert detail(daemon.request("DELETE", "/v1/models/mine", key="ada-secret"), 404)


@pytest.mark.parametrize(
    "text",
    [
        '[{"name": "ada", "key": "top-secret"]',
        '[{"name": "ada" "top-secret"}]',
        '[{"name": "ada", "kye": "top-secret"}]',
        '{"ada": "top-secret"}',
        '[{"name": "ada", "key": "top-secret"}, {"name": "bob", "key": "top-secret"}]',
        '[{"name": "ada", "key": ""}]',
        "[]",
    ],
)
def test_bad_keys_stop_the_start_and_stay_secret(tmp_path, text):
    (tmp_path / "keys.json").write_text(text)
    (tmp_path / "config.json").write_text(f'{{"api_keys": {text}}}')
    for source in ("--api-keys-file=keys.json", f"--api-keys={text}", "--config=config.json"):
        done = run_mrfd("serve", "--port=0", "--data-dir=data", source, cwd=tmp_path)
        assert done.returncode == 2 and done.stderr.startswith("mrfd: ") and "secret" not in done.stderr


def test_beyond_loopback_a_private_key_is_made_and_kept(start_daemon):
    daemon = start_daemon(host="0.0.0.0")
    path = daemon.data_dir / "api-key"
    key = path.read_text().strip()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and len(key) >= 32
    assert daemon.events("key")[0]["file"] == str(path) and key not in daemon.log()
    assert detail(daemon.get("/metrics"), 401)
    daemon.stop()
    daemon.start()
    assert daemon.get("/metrics", key=key, headers={"Host": "mrfd.internal"}).status == 200


def test_running_open_is_explicit(start_daemon):
    assert start_daemon(host="0.0.0.0", allow_unauthenticated=True).get("/metrics").status == 200


def test_replicas_must_be_given_their_keys(tmp_path):
    database = f"postgresql:///mrfd?host={tmp_path}"
    done = run_mrfd("serve", "--host=0.0.0.0", "--port=0", f"--data-dir={tmp_path}", f"--database={database}")
    assert done.returncode == 2 and "api_key" in done.stderr


def test_cors_for_listed_origins(start_daemon):
    daemon = start_daemon(api_key="secret", allowed_origins=f"https://other.example, {APP}/")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    preflight = daemon.request("OPTIONS", "/v1/denoise", key="", headers={"Origin": APP, **asking})
    assert preflight.status == 204
    assert preflight.headers["Access-Control-Allow-Origin"] == APP
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"
    refusal = daemon.get("/metrics", key="", headers={"Origin": APP})
    assert detail(refusal, 401)
    assert (refusal.headers["Access-Control-Allow-Origin"], refusal.headers["Vary"]) == (APP, "Origin")
    assert "X-Request-Id" in refusal.headers["Access-Control-Expose-Headers"]
    assert detail(daemon.request("OPTIONS", "/v1/denoise", headers={"Origin": APP + ".org", **asking}), 403)


def test_tls(start_daemon, tmp_path):
    files = {"tls_certificate": tmp_path / "certificate.pem", "tls_key": tmp_path / "key.pem"}
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        + ["-subj", "/CN=mrfd", "-addext", "subjectAltName=IP:127.0.0.1"]
        + ["-out", files["tls_certificate"], "-keyout", files["tls_key"]],
        check=True,
        capture_output=True,
    )
    daemon = start_daemon(max_upload_bytes="1MB", **files)
    assert daemon.get("/health").status == 200
    assert detail(daemon.post("/v1/denoise", bytes(20_000_000)), 413)
    swapped = [f"--tls-certificate={files['tls_key']}", f"--tls-key={files['tls_certificate']}"]
    assert run_mrfd("health", f"--port={daemon.port}", *swapped).returncode == 0
    wait_until(lambda: len(daemon.events("request")) == 3)
    assert "PEM" in run_mrfd("serve", "--port=0", f"--data-dir={tmp_path}", *swapped).stderr
