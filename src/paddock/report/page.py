"""A section as one HTML file that needs no other, with its tables and plots for a paper."""

import base64
import io
import mimetypes
from pathlib import Path
from typing import Any

import jinja2
import yaml
from PIL import Image

from paddock.files import atomic_write, copy_file
from paddock.report.sections import Section
from paddock.report.tables import as_csv, as_latex, shown_rows
from paddock.store.cost import duration
from paddock.store.dependencies import in_words

PAGE = "index.html"
# Beyond this a PNG is a photograph of sorts, and would make the page too large to mail.
_LARGEST_PNG_BYTES = 300_000


def write_page(section: Section) -> list[str]:
    """Returns the files written. A suite also gathers its experiments' tables and plots."""
    folder = section.member.folder
    texts: dict[str, str] = {}
    plots: dict[str, Path] = {}
    for part in [section, *section.parts]:
        prefix = "" if part is section else f"{part.member.name}_"
        for table in part.presentation.tables:
            texts[f"tables/{prefix}{table.name}.csv"] = as_csv(table)
            texts[f"tables/{prefix}{table.name}.tex"] = as_latex(table, part.member.name)
        if prefix:
            found = (picture["pdf"] for picture in _pictures(part))
            plots |= {f"figures/{prefix}{path.name}": path for path in found if path}
    texts[PAGE] = _templates().get_template("page.html").render(section=section)
    for name, text in texts.items():
        with atomic_write(folder / name) as file:
            file.write(text.encode())
    for name, source in plots.items():
        copy_file(source, folder / name)
    return [*texts, *plots]


def _pictures(section: Section) -> list[dict[str, Any]]:
    folder, files = section.member.folder, section.member.manifest.get("files", [])
    return [
        {
            "path": folder / name,
            "caption": caption,
            "pdf": folder / pdf if (pdf := str(Path(name).with_suffix(".pdf"))) in files else None,
        }
        for name, caption in section.presentation.pictures.items()
        if name in files
    ]


def _data_url(content: bytes, media_type: str | None) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _embedded(path: Path) -> str:
    if path.suffix == ".png" and path.stat().st_size > _LARGEST_PNG_BYTES:
        with Image.open(path) as picture:
            picture.save(smaller := io.BytesIO(), "WEBP", quality=85)
        return _data_url(smaller.getvalue(), "image/webp")
    return _data_url(path.read_bytes(), mimetypes.guess_type(path)[0])


def _size_px(path: Path) -> tuple[int, int]:
    with Image.open(path) as picture:
        return picture.size


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("paddock.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        csv=lambda table: _data_url(as_csv(table).encode(), "text/csv"),
        latex=lambda table, owner: _data_url(as_latex(table, owner).encode(), "text/x-tex"),
        yaml=lambda values: yaml.safe_dump(values, sort_keys=False, allow_unicode=True),
        duration=duration,
        in_words=in_words,
        embedded=_embedded,
        pictures=_pictures,
        shown_rows=shown_rows,
        size_px=_size_px,
    )
    return templates
