"""A report as a list of blocks, written once and rendered as HTML and as Markdown.

Every string in a block is plain text, and is escaped on the way out.
"""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from pipeline.files import write_text


@dataclass(frozen=True)
class Heading:
    text: str

    @property
    def anchor(self) -> str:
        """As GitHub makes it."""
        return re.sub(r"[^\w -]", "", self.text.lower()).replace(" ", "-")


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: bool = False  # part of the verdict
    link: str = ""  # a path of ours, which follows the text


@dataclass(frozen=True)
class Steps:
    """A numbered list."""

    sentences: Sequence[str]


@dataclass(frozen=True)
class Contents:
    """The list of the headings that follow."""

    headings: Sequence[Heading] = ()


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the others hold numbers


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    reading: str  # how to read it
    svg: str


@dataclass(frozen=True)
class Quote:
    """Someone's text in pieces, of which some are highlighted."""

    caption: str
    pieces: Sequence[tuple[str, bool]]


Block = Heading | Paragraph | Steps | Contents | Table | Figure | Quote


def write_report(folder: Path, title: str, blocks: Sequence[Block]) -> None:
    contents = Contents([block for block in blocks if isinstance(block, Heading)])
    blocks = [contents if isinstance(block, Contents) else block for block in blocks]
    for block in blocks:
        if isinstance(block, Figure):
            write_text(folder / "figures" / f"{block.name}.svg", block.svg)
    write_text(
        folder / "report.md", "\n\n".join([f"# {escape(title)}", *map(markdown, blocks)]) + "\n"
    )
    write_text(folder / "report.html", html(title, blocks))


def html(title: str, blocks: Sequence[Block]) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    pages.filters["sha256"] = _sha256
    kinds = [(type(block).__name__, block) for block in blocks]
    return pages.get_template("page.html").render(title=title, blocks=kinds)


def _sha256(script: str) -> str:
    """As a content security policy names the one script that may run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def escape(text: str) -> str:
    """For Markdown. An underscore inside a word is no markup, and is left readable."""
    text = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", re.sub(r"\s+", " ", text))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # What would begin a list or a rule. A sign before a number begins neither.
    opening = r"^( ?\d+)([.)] )|^( ?)([-+=])(?!\d)"
    return re.sub(opening, lambda m: f"{m[1] or m[3]}\\{m[2] or m[4]}", text)


def markdown(block: Block) -> str:
    match block:
        case Heading():
            return f"## {escape(block.text)}"
        case Paragraph():
            link = f" [{escape(block.link)}]({block.link})" if block.link else ""
            return escape(block.text) + link
        case Steps():
            return "\n".join(f"{n}. {escape(text)}" for n, text in enumerate(block.sentences, 1))
        case Contents():
            return " · ".join(f"[{escape(h.text)}](#{h.anchor})" for h in block.headings)
        case Figure():
            title = escape(block.title)
            return f"![{title}](figures/{block.name}.svg)\n\n**{title}.** {escape(block.reading)}"
        case Quote():
            pieces = (
                f"<b>{escape(text)}</b>" if marked else escape(text)
                for text, marked in block.pieces
            )
            return f"{escape(block.caption)}\n\n> {''.join(pieces).strip()}"
        case Table():
            rule = ["---" if n < block.text_columns else "---:" for n in range(len(block.header))]
            header, *rows = ([escape(cell) for cell in row] for row in (block.header, *block.rows))
            return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def plain(table: Table) -> str:
    """For a terminal."""
    rows = [table.header, *table.rows]
    columns = []
    for number, cells in enumerate(zip(*rows, strict=True)):
        align = str.ljust if number < table.text_columns else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def latex(table: Table) -> str:
    """Needs the booktabs package."""
    names = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "±": r"$\pm$", "−": "$-$"}

    def line(cells: Sequence[str]) -> str:
        safe = (
            re.sub(r"[\\^~±−&%$#_{}]", lambda m: names.get(m[0], f"\\{m[0]}"), cell)
            for cell in cells
        )
        return " & ".join(safe) + r" \\"

    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    top = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(table.header), r"\midrule"]
    return "\n".join([*top, *map(line, table.rows), r"\bottomrule", r"\end{tabular}", ""])
