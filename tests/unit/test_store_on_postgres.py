"""Runs the store's C tests again, on PostgreSQL."""

import os
import subprocess

import pytest

from tests.unit.test_unit import NAMES, UNIT_TESTS

QUICK = [name for name in NAMES if name.startswith("store_")]
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in NAMES if name.startswith("slow_store_")]


@pytest.mark.parametrize("name", QUICK + SLOW)
def test_store_on_postgres(name, postgres):
    environment = {**os.environ, "STORE_TEST_URL": postgres.new_url()}
    done = subprocess.run([UNIT_TESTS, name], capture_output=True, text=True, timeout=600, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
