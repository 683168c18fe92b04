"""Runs each C unit test in a process of its own."""

import subprocess

import pytest

from tests.daemon import PROGRAM

UNIT_TESTS = PROGRAM.parent / "unit-tests"
NAMES = sorted(subprocess.run([UNIT_TESTS], capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] if name.startswith("slow_") else []) for name in NAMES],
)
def test_unit(name):
    done = subprocess.run([UNIT_TESTS, name], capture_output=True, errors="replace", timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
