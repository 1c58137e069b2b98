"""The spreadsheets that people fill in. Nothing in one comes from a prediction."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from embodied_core.mentions.mention import EMBODIED, EMOTIONS, NEUTRAL, Example

Cell: TypeAlias = str | CellRichText | None

_MAX_CHARS = 2000  # of the context, and on each side of the word; a cell holds 32,767
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")
_WIDTHS = {"context": 55, "sentence": 60, "notes": 25, "labels_given": 26}
_CHOICES = {"label": (EMBODIED, NEUTRAL), "emotion": EMOTIONS}
_GUIDE = (
    "How to label",
    "Each row asks about one body part: the word in [[double brackets]]. A sentence with several body parts "
    "has a row for each. The context is what came just before the sentence.",
    "Choose embodied if both hold: (1) an emotion causes a movement or a bodily reaction of this part, and "
    "(2) the movement, if there is one, serves only to express the emotion. Otherwise choose neutral. "
    "This is the definition of Zhuang, Jiang and Riloff (2024).",
    "Embodied: My [[heart]] was hammering before the interview. She rolled her [[eyes]] at the joke. "
    "His [[cheeks]] burned with shame.",
    "Neutral, as the cause is physical: My [[legs]] ached after the climb. Neutral, as the movement has a "
    "goal: I raised my [[hand]] to ask. Neutral, as the body does nothing: It went over my [[head]].",
    "For an embodied row you may also choose the likeliest emotion. Count contempt as disgust, and anxiety "
    "and embarrassment as fear.",
    "Work on your own, from the top down, and skip no row. You may stop at any point. You may sort the rows, "
    "add columns and save as Excel or CSV, but keep the first and the last column as they are.",
)


def annotator_workbook(rows: Mapping[str, Example], annotator: str) -> bytes:
    blank = dict.fromkeys(("label", "emotion", "notes"))
    return _workbook([{**_shown(key, row), **blank, "annotator": annotator} for key, row in rows.items()])


def adjudication_workbook(rows: Sequence[tuple[str, Example, str]]) -> bytes:
    """From each row's id, its mention, and the labels that it was given."""
    blank = dict.fromkeys(("final_label", "final_emotion", "notes"))
    return _workbook(
        [{**_shown(key, row), "labels_given": _as_text(given), **blank} for key, row, given in rows]
    )


def _shown(key: str, row: Example) -> dict[str, Cell]:
    """The brackets keep the word marked in a copy that is saved as CSV."""
    word = TextBlock(InlineFont(b=True, color="FFB3261E"), f"[[{row.word}]]")
    parts = (_as_text(row.before[-_MAX_CHARS:]), word, _NOT_IN_XML.sub(" ", row.after[:_MAX_CHARS]))
    return {
        "id": key,
        "context": _as_text(" ".join(row.context)[-_MAX_CHARS:]) or None,
        "sentence": CellRichText([part for part in parts if part]),
    }


def _as_text(text: str) -> str:
    """A leading space keeps text from being taken as a formula or an error, also in a CSV copy."""
    text = _NOT_IN_XML.sub(" ", text).lstrip()
    return f" {text}" if text.startswith(("=", "+", "-", "@", "#")) else text


def _workbook(rows: Sequence[dict[str, Cell]]) -> bytes:
    book = Workbook()
    sheet = book.active
    sheet.title = "Rows"
    sheet.append(list(rows[0]))
    for row in rows:
        sheet.append(list(row.values()))
    for number, name in enumerate(rows[0], 1):
        _style_column(sheet, get_column_letter(number), name)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = sheet.dimensions  # so that sorting moves whole rows

    guide = book.create_sheet("Guide")
    guide.column_dimensions["A"].width = 110
    for number, paragraph in enumerate(_GUIDE):
        cell = guide.cell(2 * number + 1, 1, paragraph)
        cell.alignment, cell.font = Alignment(wrap_text=True), Font(name="Calibri", size=12, bold=not number)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _style_column(sheet: Worksheet, letter: str, name: str) -> None:
    header, *cells = sheet[letter]
    sheet.column_dimensions[letter].width = _WIDTHS.get(name, 16)
    header.font = Font(name="Calibri", size=11, bold=True)
    header.fill = PatternFill("solid", fgColor="FFE8E8E8")
    wrapped, faint = (
        Alignment(wrap_text=True, vertical="top"),
        Font(name="Calibri", size=11, color="FF666666"),
    )
    for cell in cells:
        cell.alignment = wrapped
        if name in ("id", "context", "annotator"):
            cell.font = faint
    if choices := _CHOICES.get(name.removeprefix("final_")):
        header.fill = PatternFill("solid", fgColor="FFFFF2CC")
        menu = DataValidation(type="list", formula1=f'"{",".join(choices)}"', allow_blank=True)
        menu.add(f"{letter}2:{letter}{len(cells) + 1}")
        sheet.add_data_validation(menu)
