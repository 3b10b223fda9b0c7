"""Writes an HTML page from one of this folder's templates."""

from pathlib import Path
from typing import Any

import jinja2

from ..gis.output import complete


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def write_html(output: Path, template: str, **values: Any) -> None:
    with complete(output) as draft:
        draft.write_text(render(template, **values), "utf-8", newline="\n")
