"""Fixtures that every test module may use."""

import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real matrices and reference answers, which is not in git."""
    if not os.environ.get("COUNTCHECK_DATA"):
        pytest.skip("COUNTCHECK_DATA is not set")
    return Path(os.environ["COUNTCHECK_DATA"])
