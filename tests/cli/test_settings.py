"""Settings in their three spellings, the help, and `mrfd health`."""

import json
import os
import re
import socket

import pytest

from tests.daemon import ROOT, run_mrfd


def settings_in_help():
    """Each setting's default, or None."""
    rows = re.findall(r"^  --([\w-]+)  \(.*?(?:; default (.+))?\)$", run_mrfd("serve", "--help").stdout, re.M)
    return {name.replace("-", "_"): default or None for name, default in rows if name != "config"}


def test_the_manual_lists_every_setting_with_its_default():
    rows = re.findall(r"^\| `(\w+)` \| (?:`(.+?)`|[^|]*) \|", (ROOT / "docs/settings.md").read_text(), re.M)
    assert {name: default or None for name, default in rows} == settings_in_help()


def test_the_example_file_works_and_shows_the_defaults(start_daemon):
    defaults = settings_in_help()
    for name, value in json.loads((ROOT / "config.example.json").read_text()).items():
        assert defaults[name] == (None if value in (None, []) else json.dumps(value).strip('"'))
    assert start_daemon(config=ROOT / "config.example.json").get("/ready").status == 200


def test_a_flag_beats_the_environment_which_beats_the_file(start_daemon, tmp_path):
    config = tmp_path / "config.json"
    config.write_text('{"workers": 3, "memory_budget": "64MB"}', encoding="utf-8-sig")
    from_file = start_daemon(env={"MRFD_CONFIG": str(config), "MRFD_WORKERS": ""})
    assert from_file.metric("mrfd_workers") == 3
    assert from_file.metric("mrfd_memory_budget_bytes") == 64 << 20
    assert start_daemon(config=config, env={"MRFD_WORKERS": "4"}).metric("mrfd_workers") == 4
    assert start_daemon(config=config, env={"MRFD_WORKERS": "4"}, workers=5).metric("mrfd_workers") == 5


def test_workers_follow_the_affinity_mask(start_daemon):
    one_processor = {min(os.sched_getaffinity(0))}
    assert start_daemon(preexec_fn=lambda: os.sched_setaffinity(0, one_processor)).metric("mrfd_workers") == 1


def test_kubernetes_service_links_are_not_settings(start_daemon):
    links = {"MRFD_PORT": "tcp://mrfd:80", "MRFD_PORT_80_TCP_PROTO": "tcp", "MRFD_SERVICE_PORT": "80"}
    assert start_daemon(env=links).get("/ready").status == 200


@pytest.mark.parametrize(
    "arguments, environment, config, named",
    [
        (["--wrokers", "2"], {}, {}, "--wrokers"),
        ([], {"MRFD_WROKERS": "2"}, {}, "MRFD_WROKERS"),
        ([], {}, {"wrokers": 2}, "wrokers"),
        (["--workers=0"], {}, {}, "from 1 to"),
        (["--workers"], {}, {}, "needs a value"),
        ([], {}, {"port": "http"}, "'port'"),
        (["--tls-key", "key.pem"], {}, {}, "tls_certificate"),
        (["stray"], {}, {}, "stray"),
    ],
)
def test_a_mistake_is_named(tmp_path, arguments, environment, config, named):
    (tmp_path / "config.json").write_text(json.dumps({"port": 0, "data_dir": str(tmp_path), **config}))
    done = run_mrfd("serve", "--config", tmp_path / "config.json", *arguments, env=environment)
    assert done.returncode == 2 and named in done.stderr


@pytest.mark.parametrize(
    "text, named",
    [
        ('{"port": 0,\n}', "line 2, column 1 (no comma"),
        ('{"port": 0, "allowed_hosts": ["a",]}', "no comma"),
        ('// mine\n{"port": 0}', "no comments"),
    ],
)
def test_a_file_that_is_not_json_is_explained(tmp_path, text, named):
    (tmp_path / "config.json").write_text(text)
    assert named in run_mrfd("serve", "--config=config.json", "--port=0", cwd=tmp_path).stderr


def test_a_bad_model_file_stops_the_start(tmp_path):
    (tmp_path / "mine.json").write_text("{}")
    done = run_mrfd("serve", "--port=0", f"--data-dir={tmp_path}/data", f"--models-dir={tmp_path}")
    assert done.returncode != 0 and "mine.json" in done.stderr


def test_a_taken_port_is_named(daemon, tmp_path):
    done = run_mrfd("serve", f"--port={daemon.port}", f"--data-dir={tmp_path}")
    assert done.returncode == 1 and f"port {daemon.port}" in done.stderr


def test_health_tells_whether_the_daemon_answers(daemon):
    assert run_mrfd("health", env={"MRFD_PORT": str(daemon.port)}).returncode == 0
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = run_mrfd("health", "--port", closed.getsockname()[1])
    assert done.returncode == 1 and "refused" in done.stderr


def test_help_and_version():
    assert re.match(r"mrfd \d+\.\d+\.\d+\n", run_mrfd("--version").stdout)
    commands = re.findall(r"^  mrfd ([a-z]+) ", run_mrfd("--help").stdout, re.M)
    assert {"serve", "health", "denoise", "train"} <= set(commands)
    for name in commands:
        assert run_mrfd(name, "--help").stdout.startswith(f"Usage: mrfd {name} ")
    unknown = run_mrfd("denoize")
    assert unknown.returncode == 2 and "denoize" in unknown.stderr
