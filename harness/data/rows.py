"""The rows of a file, from delimited text or from a workbook as its sheets show them."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Context, Decimal
from pathlib import Path
from typing import Any

from harness import limits
from harness.errors import HarnessError, Problem
from harness.spreadsheets import open_workbook

ENCODING_REMEDY = (
    "Save it as UTF-8, or name its encoding with --encoding, such as cp1252 (Western), cp1250 "
    "(Central European), cp1251 (Cyrillic), mac-roman, shift-jis or utf-16-le."
)
# A few accents cannot tell one old code page from another, so only the commonest is a candidate.
_USUAL_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
# What becomes of UTF-8 in a file of mixed encodings, and of a word in Cyrillic or Greek.
_GARBLED = re.compile("Ã[^ -~]|â€|[À-ÿ]{5}")
# Each byte that is a letter in Central Europe, and another character in the West.
_CENTRAL_LETTERS = {
    ord(western): central
    for byte in range(0xA0, 0x100)
    if (central := bytes([byte]).decode("cp1250")).isalpha()
    and central != (western := bytes([byte]).decode("cp1252"))
}

_UNCALCULATED = "a formula that was never calculated. Open the file in a spreadsheet, and save it"
# Quoted text, an escaped character, padding, a bracket such as [Red], General, or one character.
_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|general|.', re.IGNORECASE)
_DIGITS = ("0", "#", "?")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class Row:
    """One line of a file or a sheet.

    Attributes:
        cells: as a spreadsheet shows them.
        stored: by position, the whole value of each number or date in a workbook.
        faults: by position, why a workbook's cell cannot be used.
    """

    line: int
    cells: list[str]
    stored: Mapping[int, str] = field(default_factory=dict)
    faults: Mapping[int, str] = field(default_factory=dict)
    hidden: bool = False

    def exact(self, place: int) -> str:
        """The cell, with any digits that its format hides."""
        return self.stored.get(place, self.cells[place])


def decode(path: Path, data: bytes, encoding: str | None = None) -> str:
    """The text of `data`, which was read from `path`.

    Unicode is read as such, since one command may read it beside older files. Anything else is
    decoded strictly as `encoding`, or else as Windows-1252 if its letters leave no doubt.
    """
    found = _detected_encoding(data)
    is_unicode = found.lower().startswith("utf") and not data.isascii()
    name = found if is_unicode else encoding or found or "utf-8"
    try:
        text = data.decode(name).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        if not encoding:
            raise HarnessError(
                f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {ENCODING_REMEDY}"
            ) from error
        line = data[: error.start].count(b"\n") + 1
        raise HarnessError(
            f"{path} is not in the encoding {encoding}: line {line} has the byte "
            f"0x{data[error.start]:02X}. Correct --encoding, or leave it out."
        ) from error
    except (LookupError, ValueError) as error:
        raise HarnessError(
            f"Cannot read {path}: there is no text encoding {encoding!r}. {ENCODING_REMEDY}"
        ) from error
    if not text:
        raise HarnessError(f"{path} is empty. Save it again.")
    if not (encoding or text.isascii() or name.lower().startswith("utf")):
        _assumed_encoding(path, text).report()
    return text


def _detected_encoding(data: bytes) -> str:
    import chardet  # slow to import

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_USUAL_ENCODINGS)
    return found["encoding"] or ""  # it names none for a file with many control characters


def _assumed_encoding(path: Path, text: str) -> Problem:
    """A cell that is garbled, or that has two readings, stops the command."""
    cells = [cell.strip() for cell in re.split('[,;|"\t\r\n]', text) if not cell.isascii()]
    doubtful = (cell for cell in cells if cell != cell.translate(_CENTRAL_LETTERS))
    message, stops = f"{path} is not Unicode.", True
    if cell := next(filter(_GARBLED.search, cells), ""):
        message += f" Windows-1252 gives {cell!r}."
    elif cell := next(doubtful, ""):
        message += f" It has {cell!r} in cp1252, or {cell.translate(_CENTRAL_LETTERS)!r} in cp1250."
    else:  # the last cell is seldom a title
        message += f" It was read as Windows-1252, which gives {cells[-1]!r}. Is that wrong?"
        stops = False
    return Problem("encoding", message, ENCODING_REMEDY, [path], stops)


def text_lines(path: Path, text: str) -> list[str]:
    limits.TABLE_LINES.check(max(text.count("\n"), text.count("\r")), path)
    return io.StringIO(text, newline="").readlines()


def delimited_rows(
    path: Path, lines: list[str], separator: str, *, strict: bool = True
) -> Iterator[Row]:
    """Those that are not empty. `strict` refuses a quote that would swallow the rows below it."""
    counts = [line.count(separator) + 1 for line in lines]
    limits.TABLE_COLUMNS.check(max(counts), path)
    limits.TABLE_CELLS.check(sum(counts), path)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if strict and len(own := lines[start : reader.line_num]) > 1:
                list(csv.reader(own, delimiter=separator, skipinitialspace=True, strict=True))
                if _are_rows(own, cells, separator):
                    raise HarnessError(
                        f"{path}, lines {start + 1} to {reader.line_num} look like rows, but a "
                        "quote, such as a ditto mark, joins them into one. Remove the quotes; or "
                        "if they are one row, remove the line break from its cell."
                    )
            if any(cells):
                yield Row(start + 1, [_tidy(cell) for cell in cells])
            start = reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.CELL.error(f"A cell of {path}, line {start + 1}") from None
        raise HarnessError(
            f"{path}, line {start + 1} opens a quote that it does not close. Remove it."
        ) from None


def _are_rows(lines: list[str], cells: list[str], separator: str) -> bool:
    """Whether each of the lines that gave these cells has as many cells itself."""
    widths = {line.count(separator) + 1 for line in lines if line.strip()}
    has_lone_quote = any(cell.startswith((separator, "\r", "\n")) for cell in cells)
    return len(cells) > 1 and (
        min(widths) >= len(cells) if has_lone_quote else widths == {len(cells)}
    )


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def workbook_sheets(path: Path, data: bytes) -> dict[str, list[Row]]:
    """Each sheet's rows by its name.

    Not by calamine, which gives no formats: an id that a sheet shows as 007 would become 7.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            sheets = open_workbook(io.BytesIO(data), path).worksheets
            return {_title(sheet): _rows(path, sheet) for sheet in sheets}
    except limits.LimitError:
        raise
    except Exception as error:  # openpyxl raises many kinds
        raise HarnessError(
            f"Cannot read {path} as .xlsx: {error}. Save it again as .xlsx or CSV."
        ) from error


def _title(sheet: Any) -> str:
    return str(sheet.title) + ("" if sheet.sheet_state == "visible" else " (hidden)")


def _rows(path: Path, sheet: Any) -> list[Row]:
    """By openpyxl's parser alone, as its sheets make every cell of a merged or a formatted area."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    book, lines = sheet.parent, dict[int, dict[int, Any]]()
    dates = book.epoch, book._date_formats, book._timedelta_formats
    parser = WorkSheetParser(sheet._get_source(), sheet._shared_strings, True, *dates)

    def keep_cell(element: Any) -> None:
        cell = WorkSheetParser.parse_cell(parser, element)
        # An empty result of a formula has the type of text, and a missing one has not.
        is_formula = cell["data_type"] == "n" and element.find(FORMULA_TAG) is not None
        if cell["value"] is not None or is_formula:
            limits.CELL.check(len(str(cell["value"])), f"A cell of {path}, line {cell['row']}")
            lines.setdefault(cell["row"], {})[cell["column"]] = ReadOnlyCell(sheet, **cell)

    parser.parse_cell = keep_cell
    for _ in parser.parse():
        pass
    filled = sorted(lines)
    for area in parser.merged_cells.mergeCell if parser.merged_cells else ():
        first = lines.get(area.min_row, {}).get(area.min_col)
        for line in filled[bisect(filled, area.min_row - 1) : bisect(filled, area.max_row)]:
            own = {n: c for n, c in lines[line].items() if not area.min_col <= n <= area.max_col}
            lines[line] = own | ({area.min_col: first} if first else {})  # it holds for each row
    # Empty columns are left out, so that one far cell does not widen every row.
    places = {n: place for place, n in enumerate(sorted(set().union(*lines.values())))}
    limits.TABLE_CELLS.check(len(lines) * len(places), path)
    hidden = {n for n, own in parser.row_dimensions.items() if own.get("hidden") in ("1", "true")}
    return [
        _row(line, {places[n]: cell for n, cell in lines[line].items()}, hidden=str(line) in hidden)
        for line in filled
        if lines[line]
    ]


def _row(line: int, cells: dict[int, Any], *, hidden: bool) -> Row:
    shown, stored, faults = [""] * (max(cells) + 1), {}, {}
    for place, cell in cells.items():
        match value := cell.value:
            case None:
                faults[place] = _UNCALCULATED
            case bool():
                shown[place] = str(value).upper()
            case int() | float():
                shown[place] = shown_number(value, cell.number_format)
                stored[place] = _plain_number(value) if value == int(value) else repr(value)
            case datetime.datetime() | datetime.time():
                shown[place], stored[place] = _shown_moment(value, cell.number_format), str(value)
            case _:
                text = str(value).replace("_x000D_", "\r")  # openpyxl leaves this escape in
                shown[place] = _shown_text(text, cell.number_format)
    return Row(line, [_tidy(text) for text in shown], stored, faults, hidden)


def _plain_number(value: float) -> str:
    """Without an exponent, and a fraction with the 15 digits that a spreadsheet shows at most."""
    return str(int(Decimal(repr(value)))) if value == int(value) else f"{value:.15g}"


def shown_number(value: float, code: str) -> str:
    """A fraction or an exponent is not imitated: those formats only hide an id's digits."""
    sections = _sections(code)
    if value < 0 and len(sections) > 1:
        sign, tokens = "", sections[1]
    else:
        sign = "-" if value < 0 else ""
        tokens = sections[2] if value == 0 and len(sections) > 2 else sections[0]
    if re.search(r"[0#?][eE][+-]|\?/", "".join(t for t in tokens if len(t) == 1)):
        return _plain_number(value)
    if not any(token in _DIGITS for token in tokens):
        if len(sections) == 1 and not re.search("general|@", code or "", re.IGNORECASE):
            return _plain_number(value)  # such as General in another language
        return sign + _around(_plain_number(abs(value)), tokens)
    number = Decimal(_plain_number(abs(value))) * 100 ** tokens.count("%")
    return sign + _with_placeholders(number, tokens)


def _shown_text(value: str, code: str) -> str:
    """A format such as `"S-"@` adds to what was typed."""
    tokens = _sections(code)[-1] if "@" in code else []
    return _around(value, tokens) if "@" in tokens else value


def _shown_moment(value: datetime.datetime | datetime.time, code: str) -> str:
    """In ISO order, since the sheet's own order and month names depend on who opens it.

    The time of day appears only where the sheet shows it.
    """
    letters = {token.lower() for token in _sections(code)[0]}
    if isinstance(value, datetime.time):
        return value.isoformat("auto" if "s" in letters else "minutes")
    if letters.isdisjoint("hs") or value.time() == datetime.time():
        return value.date().isoformat()
    return value.isoformat(" ", "auto" if "s" in letters else "minutes")


def _sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, and if given for negative ones, zero and text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _around(text: str, tokens: list[str]) -> str:
    return "".join(text if t.lower() in ("general", "@") else _literal(t) for t in tokens)


def _with_placeholders(number: Decimal, tokens: list[str]) -> str:
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = tokens[:point], tokens[point + 1 :]
    decimals = sum(token in _DIGITS for token in after)
    pattern = "".join(token for token in tokens if token in (*_DIGITS, ","))
    thousands = len(pattern) - len(pattern.rstrip(","))  # each comma at the end divides by 1000
    rounded = _ROUNDING.quantize(number / 1000**thousands, Decimal(10) ** -decimals)
    whole, _, fraction = f"{rounded:f}".partition(".")
    whole = whole.lstrip("0").zfill(before.count("0"))
    if "," in pattern.rstrip(","):
        whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole)
    fraction = fraction.rstrip("0").ljust(after.count("0"), "0")
    left = _dealt(whole[::-1], before[::-1], backwards=True)[::-1]
    right = _dealt(fraction, after, backwards=False)
    return "".join([*left, *tokens[point : point + 1], *right])


def _dealt(digits: str, tokens: list[str], *, backwards: bool) -> list[str]:
    """A digit for each placeholder in turn. The last one takes all that are left."""
    remaining, parts = sum(token in _DIGITS for token in tokens), []
    for token in tokens:
        if token in _DIGITS:
            remaining -= 1
            own, digits = (digits[:1], digits[1:]) if remaining else (digits, "")
            parts.append(own[::-1] if backwards else own)
        elif token != ",":
            parts.append(_literal(token))
    return parts


def _literal(token: str) -> str:
    if len(token) == 1:
        return token
    if token.startswith("[$"):  # a currency's sign, and after a hyphen its locale
        return token[2:-1].partition("-")[0]
    return {'"': token[1:-1], "\\": token[1:]}.get(token[0], "")
