"""Fixtures that every test module may use."""

import os
import re
import shutil
from pathlib import Path
from unittest import mock

import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def leave_nothing_behind():
    """A Dask cluster sets thread limits in the environment, which notebooks inherit."""
    with mock.patch.dict(os.environ):
        yield
    plt.close("all")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real matrices and reference answers, which is not in git."""
    if not os.environ.get("COUNTCHECK_DATA"):
        pytest.skip("COUNTCHECK_DATA is not set")
    return Path(os.environ["COUNTCHECK_DATA"])


@pytest.fixture
def page():
    """A tab in headless Chromium. `page.problems` lists errors and remote requests."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program).new_page()
        tab.problems = []

        def refuse(route):
            tab.problems.append(f"remote request: {route.request.url}")
            route.abort()

        tab.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), refuse)
        tab.on("pageerror", lambda error: tab.problems.append(str(error)))
        yield tab
