"""The service's files call one another in one direction only."""

import graphlib
import subprocess

from tests.daemon import BUILD, ROOT

FOLDERS = ["http", "jobs", "store", "work"]


def symbols(sources, option):
    """Pairs of a source and a name."""
    source_of = {str(BUILD / source.relative_to(ROOT).with_suffix(".o")): source for source in sources}
    listing = subprocess.check_output(["nm", "-A", "--extern-only", option, *source_of], text=True)
    return [(source_of[line.partition(":")[0]], line.split()[-1]) for line in listing.splitlines()]


def test_no_file_is_in_a_circle():
    sources = [source for folder in FOLDERS for source in (ROOT / "server" / folder).rglob("*.c")]
    homes = {name: source for source, name in symbols(sources, "--defined-only")}
    calls = {source: set() for source in sources}
    for source, name in symbols(sources, "--undefined-only"):
        if name in homes:
            calls[source].add(homes[name])
    # The database layer and its two drivers are one table of functions.
    calls[ROOT / "server/store/database.c"].clear()
    graphlib.TopologicalSorter(calls).prepare()
    routes = ROOT / "server/http/routes"
    assert all(
        source.parent == routes for source in calls if any(to.parent == routes for to in calls[source])
    )
