"""The folders of core/ depend on one another in one direction."""

import graphlib
import re
from pathlib import Path

CORE = Path(__file__).resolve().parents[2] / "core"


def test_no_circle_among_the_folders_of_core():
    needs = {}
    for file in CORE.glob("*/*.[ch]"):
        used = set(re.findall(r'#include "core/(\w+)/', file.read_text()))
        needs.setdefault(file.parent.name, set()).update(used - {file.parent.name})
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(list(CORE.iterdir()))
