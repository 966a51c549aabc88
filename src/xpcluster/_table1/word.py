"""A table as a Word document, ruled as journals ask: above, below, and under the header."""

import os
from collections.abc import Sequence
from typing import Any

from .._core.extras import import_extra
from .display import Grid, one_line

# Characters across a page.
_PORTRAIT, _LANDSCAPE = 108, 155
_MARGIN_CM = 2


def write_docx(grid: Grid, path: str | os.PathLike[str]) -> None:
    docx = import_extra("docx", "Writing a Word file")
    document = docx.Document()
    properties = document.core_properties
    properties.author = properties.comments = ""
    section = document.sections[0]
    section.left_margin = section.right_margin = docx.shared.Cm(_MARGIN_CM)
    if not grid.fits(_PORTRAIT):
        section.orientation = docx.enum.section.WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", docx.shared.Pt(9.5)
    style.paragraph_format.space_after, style.paragraph_format.line_spacing = docx.shared.Pt(1), 1

    for panel in grid.panels(_LANDSCAPE):
        above = document.add_paragraph()
        above.add_run(one_line(panel.caption or "")).bold = True
        above.paragraph_format.space_after = docx.shared.Pt(6)
        above.paragraph_format.keep_with_next = True
        _add_table(docx, document, panel, section.page_width - 2 * section.left_margin)
        for note in panel.notes:
            document.add_paragraph().add_run(one_line(note)).font.size = docx.shared.Pt(9)
    document.save(os.fspath(path))


def _add_table(docx: Any, document: Any, grid: Grid, page_width: int) -> None:
    table = document.add_table(rows=0, cols=len(grid.columns) + 1)
    table.autofit = False
    widths = [min(width, 30) + 2 for width in grid.widths]
    for column, width in zip(table.columns, widths, strict=True):
        column.width = page_width * width // sum(widths)

    def add_row(texts: Sequence[str], *, bold: int, indent: bool, joined: bool) -> Any:
        row = table.add_row()
        for at, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(text).bold = at < bold
            paragraph.paragraph_format.keep_with_next = joined
            if at:
                paragraph.alignment = docx.enum.text.WD_ALIGN_PARAGRAPH.CENTER
            elif indent:
                paragraph.paragraph_format.left_indent = docx.shared.Pt(9)
        return row

    titles = [f"{one_line(title)}\n{subtitle}".strip() for title, subtitle in grid.columns]
    header = last = add_row(["", *titles], bold=len(widths), indent=False, joined=True)
    header._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:tblHeader"))
    for row, following in zip(grid.rows, [*grid.rows[1:], None], strict=True):
        joined = following is not None and not following.heading
        texts = [one_line(row.label), *row.cells]
        last = add_row(texts, bold=row.heading, indent=not row.heading, joined=joined)
    _rule(docx, header, ("top", "bottom"))
    _rule(docx, last, ("bottom",))


def _rule(docx: Any, row: Any, edges: Sequence[str]) -> None:
    # python-docx has no call for borders.
    lines = "".join(f'<w:{edge} w:val="single" w:sz="8"/>' for edge in edges)
    borders = f"<w:tcBorders {docx.oxml.ns.nsdecls('w')}>{lines}</w:tcBorders>"
    for cell in row.cells:
        cell._tc.get_or_add_tcPr().append(docx.oxml.parse_xml(borders))
