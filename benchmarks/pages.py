"""The stored results as Markdown, for the Speed and Evidence pages."""

import ast
import re
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).with_name("results")


def _cell(value: object) -> str:
    if isinstance(value, float):
        if pd.isna(value):
            return ""
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return (
        f"{value:,}"
        if type(value) is int
        else re.sub(r"\||-(?=-)", r"\\\g<0>", str(value))
    )


def _table(frame: pd.DataFrame) -> str:
    frame = frame.dropna(axis=1, how="all")
    heading = [name.replace("_", " ") for name in frame.columns]
    rows = [
        heading,
        *([_cell(v) for v in row] for row in frame.itertuples(index=False)),
    ]
    # Pandoc shares out a table's width by the lengths of these rules.
    rules = [
        "-" * min(max(map(len, column)) + 4, 30) for column in zip(*rows, strict=True)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rules, *rows[1:]])


def results_page(sections: dict[str, list[str]]) -> str:
    """Under each heading, each script's method and the tables that it saved."""
    parts = []
    for heading, scripts in sections.items():
        parts.append(f"## {heading}")
        for script in scripts:
            source = (RESULTS.parent / f"{script}.py").read_text("utf-8")
            parts.append(ast.get_docstring(ast.parse(source)) or "")
            places = {source.find(f'"{f.stem}"'): f for f in RESULTS.glob("*.csv")}
            parts += [
                _table(pd.read_csv(places[at])) for at in sorted(places) if at >= 0
            ]
            parts.append(f"Rerun with `python -m benchmarks.{script}`.")
    return "\n\n".join(parts)
