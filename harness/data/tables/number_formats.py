"""The text that a spreadsheet shows for a number or a date, given the cell's format code."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal

# Quoted text, an escaped character, padding, a bracket such as [Red], General, or one character.
_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|general|.', re.IGNORECASE)
_DIGITS = ("0", "#", "?")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def plain_number(value: float) -> str:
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
        return plain_number(value)
    if not any(token in _DIGITS for token in tokens):
        if len(sections) == 1 and not re.search("general|@", code or "", re.IGNORECASE):
            return plain_number(value)  # such as General in another language
        return sign + _around(plain_number(abs(value)), tokens)
    number = Decimal(plain_number(abs(value))) * 100 ** tokens.count("%")
    return sign + _with_placeholders(number, tokens)


def shown_text(value: str, code: str) -> str:
    """A format such as `"S-"@` adds to what was typed."""
    tokens = _sections(code)[-1] if "@" in code else []
    return _around(value, tokens) if "@" in tokens else value


def shown_moment(value: datetime.datetime | datetime.time, code: str) -> str:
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
