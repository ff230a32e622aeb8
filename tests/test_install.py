"""Installed outside the checkout, with no development tool, the main job runs."""

import subprocess
import sys
from functools import partial

import pytest

from scripts.notebooks import ROOT

pytestmark = pytest.mark.release


def test_wheel_and_git_url(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run = partial(subprocess.run, cwd=tmp_path, check=True)
    programs = tmp_path / "env/bin"
    run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT])
    run([sys.executable, "-m", "venv", "env"])
    (wheel,) = tmp_path.glob("*.whl")

    for number, source in enumerate([wheel, f"git+{ROOT.as_uri()}"]):
        run([programs / "pip", "install", "--quiet", source])
        assert not list(tmp_path.glob("env/lib/*/site-packages/nbdev"))
        options = ["-o", f"{number}.html", "--replicates", "10", "--no-remedies"]
        run([programs / "countcheck", "report", *options])
        assert "they are inflated" in (tmp_path / f"{number}.html").read_text("utf-8")
        run([programs / "pip", "uninstall", "--quiet", "--yes", "countcheck"])
