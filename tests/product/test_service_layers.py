"""The service's files call one another in one direction only."""

import graphlib
import subprocess

from tests.daemon import BUILD, ROOT

FOLDERS = ["http", "jobs", "store", "work"]


def symbols(source, *options):
    compiled = BUILD / source.relative_to(ROOT).with_suffix(".o")
    return subprocess.check_output(
        ["nm", "--just-symbols", "--extern-only", *options, compiled], text=True
    ).split()


def test_no_file_is_in_a_circle():
    sources = [source for folder in FOLDERS for source in (ROOT / "server" / folder).rglob("*.c")]
    homes = {name: source for source in sources for name in symbols(source, "--defined-only")}
    calls = {
        source: {homes[name] for name in symbols(source, "--undefined-only") if name in homes}
        for source in sources
    }
    # The database layer and its two drivers are one table of functions.
    calls[ROOT / "server/store/database.c"].clear()
    graphlib.TopologicalSorter(calls).prepare()
    routes = ROOT / "server/http/routes"
    assert all(
        source.parent == routes for source in calls if any(to.parent == routes for to in calls[source])
    )
