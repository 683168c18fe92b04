"""Builds the committed tree in the ways that users get it: installed, as a container, and for Arm."""

import functools
import json
import os
import platform
import re
import shutil
import subprocess

import pytest

from tests.bench.daemon import free_port, serve
from tests.bench.images import load, psnr
from tests.daemon import PROGRAM, ROOT, wait_until
from tests.product.scenes import is_denoised, noisy_file

pytestmark = pytest.mark.slow
JOBS = f"--jobs={len(os.sched_getaffinity(0))}"
KERNEL_TESTS = [
    "products_*",
    "cascade_*",
    "prior_*",
    "planes_*",
    "noise_*",
    "map_default_solver_*",
    "vml_gradients_*",
    "cd_energy_*",
    "gibbs_blocks_match_a_gaussian_*",
]


def run(*command, **options):
    """Without the variables by which the make that runs the tests would steer the one that they run."""
    inherited = {"MAKEFLAGS", "MAKELEVEL", "MFLAGS", "BUILD", "SANITIZE"}
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    return subprocess.check_output(list(map(str, command)), env=environment, text=True, **options).strip()


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
@pytest.mark.parametrize("source", ["tarball", "git"])
def test_an_installed_copy_serves_without_its_sources(tmp_path, source):
    sources = tmp_path / "sources"
    if source == "git":
        run("git", "clone", "--quiet", ROOT.as_uri(), sources)
    else:
        sources.mkdir()
        tarball = run("make", "--silent", JOBS, "dist", cwd=ROOT).splitlines()[-1]
        run("tar", "--extract", "--strip-components=1", "--file", ROOT / tarball, cwd=sources)
    run("make", "--silent", JOBS, "install", f"PREFIX={tmp_path / 'prefix'}", cwd=sources)
    shutil.rmtree(sources)
    with serve(tmp_path / "prefix/bin/mrfd") as daemon:
        assert is_denoised(daemon.denoise(noisy_file()).body)
        assert b"<title>mrfd" in daemon.request("GET", "/").body


def unpack_arm_libraries(folder):
    """Debian's arm64 packages, fetched by an apt with its own state, so that the system stays as it is."""
    for part in ("state/lists/partial", "cache/archives/partial"):
        (folder / part).mkdir(parents=True)
    (folder / "status").touch()
    options = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::State": folder / "state"}
    options |= {"Dir::State::status": folder / "status", "Dir::Cache": folder / "cache"}
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
    libraries = re.findall(r"^build (\S+-dev)$", (ROOT / "scripts/packages.txt").read_text(), re.MULTILINE)
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", *libraries)
    for package in folder.glob("cache/archives/*.deb"):
        run("dpkg", "--extract", package, folder / "root")
    headers = folder / "root/usr/include/aarch64-linux-gnu"
    (headers / "cblas.h").symlink_to("cblas-netlib.h")  # as the package's own script would
    return folder / "root"


@needs("apt-get", "aarch64-linux-gnu-gcc", "qemu-aarch64")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the other tests ran on this processor")
def test_it_builds_for_arm_and_agrees_with_x86(tmp_path, monkeypatch):
    root = unpack_arm_libraries(tmp_path)
    libraries = root / "usr/lib/aarch64-linux-gnu"
    folders = [libraries / "blas", libraries / "lapack", libraries, root / "lib/aarch64-linux-gnu"]
    monkeypatch.setenv("PKG_CONFIG_SYSROOT_DIR", str(root))
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", f"{libraries}/pkgconfig:{root}/usr/share/pkgconfig")
    linking = " ".join(f"-L{folder} -Wl,-rpath-link,{folder}" for folder in folders)
    compiler = f"CC=aarch64-linux-gnu-gcc --sysroot={root}"
    build = tmp_path / "build"
    run(
        "make",
        "-s",
        JOBS,
        f"BUILD={build}",
        compiler,
        "BLAS=-llapack -lblas",
        f"LDFLAGS={linking}",
        "all",
        build / "unit-tests",
        cwd=ROOT,
    )

    inside = f"LD_LIBRARY_PATH={':'.join(map(str, folders))}"
    qemu = ["qemu-aarch64", "-L", root, "-E", inside, "-cpu"]
    old, new = [*qemu, "cortex-a72"], [*qemu, "neoverse-n1"]
    for pattern in KERNEL_TESTS:
        run(*new, build / "unit-tests", pattern, cwd=ROOT)
    (tmp_path / "noisy.png").write_bytes(noisy_file())
    programs = {"x86.png": [PROGRAM], "old.png": [*old, build / "mrfd"], "new.png": [*new, build / "mrfd"]}
    for name, program in programs.items():
        run(*program, "denoise", "noisy.png", name, cwd=tmp_path)
        assert psnr(load(tmp_path / name), load(tmp_path / "x86.png")) > 50
    assert "dotprod" in run(*new, build / "mrfd", "--version")
    assert "dotprod" not in run(*old, build / "mrfd", "--version")


@pytest.fixture
def buildah(tmp_path):
    """With a store of its own, in which `base` is a bare Debian from apt's mirror."""
    command = [
        "buildah",
        "--root",
        tmp_path / "store",
        "--runroot",
        tmp_path / "run",
        "--storage-driver",
        "vfs",
    ]
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    run("debootstrap", "--variant=minbase", "bookworm", tmp_path / "root", mirrors.split()[0])
    container = run(*command, "from", "scratch")
    run(*command, "add", container, tmp_path / "root", "/")
    run(*command, "commit", "--quiet", "--rm", container, "localhost/base")
    yield command
    run(*command, "rm", "--all")
    run(*command, "rmi", "--all")


def curl(port, key, path, body=None):
    options = ["-sSf", "--retry-connrefused", "--retry", "6", "-H", f"Authorization: Bearer {key}"]
    upload = ["--data-binary", "@-"] if body else []
    return subprocess.check_output(["curl", *options, *upload, f"127.0.0.1:{port}{path}"], input=body)


def check_serves_from_a_read_only_root(root, config):
    """buildah has no such option, so the mounts are made here, in a namespace that ends with the daemon."""
    port, key = free_port(), "a-key-for-the-read-only-root"
    script = """
        mount --bind -o ro "$0" "$0" && ! touch "$0/probe" 2>/dev/null &&
        mount -t proc proc "$0/proc" && mount -t tmpfs -o uid=10001 data "$0/data" && exec "$@"
    """
    settings = [*config["Env"], "MRFD_HOST=127.0.0.1", f"MRFD_PORT={port}", f"MRFD_API_KEY={key}"]
    launch = ["chroot", f"--userspec={config['User']}", root, "env", *settings]
    launch += [*config["Entrypoint"], *config["Cmd"]]
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script, root, *launch]) as daemon:
        try:
            send = functools.partial(curl, port, key)
            job = send("/v1/denoise?async=true", noisy_file())
            job = json.loads(send(f"/v1/jobs/{json.loads(job)['id']}?wait=60"))
            assert is_denoised(send(f"/v1/jobs/{job['id']}/result"))
        finally:
            daemon.terminate()
        assert daemon.wait() == 0


@needs("buildah", "debootstrap")
@pytest.mark.skipif(os.geteuid() != 0, reason="building without an engine needs root")
def test_the_container_serves(buildah):
    isolation = ["--isolation", "chroot"]
    run(
        *buildah,
        "build",
        *isolation,
        "--pull-never",
        "--format",
        "docker",
        "--build-arg",
        "BASE=localhost/base",
        "--tag",
        "localhost/mrfd",
        ROOT,
    )
    config = json.loads(run(*buildah, "inspect", "--type", "image", "localhost/mrfd"))["Docker"]["config"]
    port, key = free_port(), "a-key-for-the-container-test"
    container = run(*buildah, "from", "--pull-never", "localhost/mrfd")
    # It shares this machine's network, so it listens on loopback only.
    settings = ["--env=MRFD_HOST=127.0.0.1", f"--env=MRFD_PORT={port}", f"--env=MRFD_API_KEY={key}"]
    inside = [*map(str, buildah), "run", *isolation, *settings, container, "--"]

    assert (
        run(
            *inside,
            "find",
            "/usr",
            "/etc",
            "-writable",
            "-type",
            "f",
            "-o",
            "!",
            "-readable",
            "-prune",
            "-false",
        )
        == ""
    )
    launch = ["sh", "-c", 'echo $$ >/data/pid && exec "$@"', "sh", *config["Entrypoint"], *config["Cmd"]]
    with subprocess.Popen([*inside, *launch]) as daemon:
        try:
            wait_until(lambda: subprocess.call([*inside, *config["Healthcheck"]["Test"][1:]]) == 0, 60)
            assert is_denoised(curl(port, key, "/v1/denoise", noisy_file()))
        finally:
            run(*inside, "sh", "-c", "kill $(cat /data/pid)")
        assert daemon.wait() == 0
    check_serves_from_a_read_only_root(run(*buildah, "mount", container), config)
    owners = run(*inside, "find", *config["Volumes"], "-type", "f", "-printf", "%U ").split()
    assert len(owners) > 1 and set(owners) == {"10001"}
