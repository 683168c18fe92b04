"""Fixtures for all tests. MRFD names the program, or BUILD its folder."""

import contextlib

import pytest

from tests.daemon import ROOT, Daemon
from tests.postgres import Postgres


@pytest.fixture(scope="session")
def shared_daemon(tmp_path_factory):
    started = Daemon(tmp_path_factory.mktemp("daemon"))
    yield started
    started.stop()


@pytest.fixture
def daemon(shared_daemon):
    """One daemon with default settings for the whole run. The test that crashes it fails."""
    if not shared_daemon.is_running:
        shared_daemon.start()
    yield shared_daemon
    if shared_daemon.process.poll() is not None:
        shared_daemon.stop()


@pytest.fixture
def start_daemon(tmp_path_factory):
    """Starts daemons with the settings given as keywords. Each must end cleanly, unless killed."""
    with contextlib.ExitStack() as stack:

        def start(**settings):
            started = Daemon(tmp_path_factory.mktemp("daemon"), **settings)
            stack.callback(started.stop)
            return started

        yield start


@pytest.fixture(scope="session")
def postgres():
    """A PostgreSQL server of the run's own. `new_url()` gives an empty store on it."""
    if not Postgres.programs():
        pytest.skip("PostgreSQL is not installed; make deps installs it")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    """Runs a test on each database: the settings for an empty store."""
    return {"database": request.getfixturevalue("postgres").new_url()} if request.param == "postgres" else {}


@pytest.fixture(scope="session")
def shared():
    """The folder of public image sets beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public image sets are not in ../shared/data")
    return folder


def pytest_unconfigure(config):
    """Ends the output with the totals."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        passed, failed, errors, skipped = (
            len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
        )
        print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
