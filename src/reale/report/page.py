"""One HTML page that needs no other file and runs no script."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

from matplotlib.figure import Figure

from reale.report.formats import Table

Part = Table | tuple[str, Figure] | str  # a table, a caption with its figure, or a paragraph


def page(sections: dict[str, Sequence[Part]]) -> str:
    titles = [title for title, parts in sections.items() if parts]
    links = "".join(f'<a href="#{number}">{escape(title)}</a>' for number, title in enumerate(titles))
    contents = (f"<h2>{escape(title)}</h2>\n{''.join(map(_html, sections[title]))}" for title in titles)
    body = "\n".join(f'<section id="{number}">{content}</section>' for number, content in enumerate(contents))
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(links=links, body=body)


def _html(part: Part) -> str:
    if isinstance(part, Table):
        return part.html()
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>\n"
    caption, figure = part
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    image = f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}">'
    return f'<figure><div class="scroll">{image}</div><figcaption>{escape(caption)}</figcaption></figure>\n'
