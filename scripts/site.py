"""A step that nbdev applies to each cell on its way to Quarto."""

from typing import Any


def inline_html(cell: Any) -> None:
    """Pass HTML outputs as raw blocks.

    Quarto takes an HTML output for a widget, and makes the page fetch jQuery and
    RequireJS from the internet. Ours are plain tables, and the site must work offline.
    """
    for output in cell.get("outputs", []):
        if html := output.get("data", {}).pop("text/html", None):
            output["data"]["text/markdown"] = ["```{=html}\n", "".join(html), "\n```"]
