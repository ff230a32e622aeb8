"""Run every benchmark of one kind, each in a new process: `speed` or `study`."""

import subprocess
import sys
from pathlib import Path

(kind,) = sys.argv[1:]
for script in sorted(Path(__file__).parent.glob(f"{kind}_*.py")):
    subprocess.run([sys.executable, "-m", f"benchmarks.{script.stem}"], check=True)
