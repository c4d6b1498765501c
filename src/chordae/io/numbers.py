"""Numbers as people and spreadsheets write them."""

import re

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "–", "—", "."))
PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE](-\d{1,3}|\+?0?\d{1,2}))?")
GROUPED = re.compile(r"([+-]?[1-9]\d{0,2})([,. '’])(\d{3}(?:\2\d{3})*)((?!\2)[.,]\d*)?")
ONE_MARK = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
"""Reads as thousands in one country, and as three decimals in the next."""


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def parse_number(cell: str, decimal_marks: str = ".,") -> float:
    """`decimal_marks` are those known to mark decimals in a cell such as 1,250. Raises ValueError with a remedy."""
    if "." in decimal_marks and PLAIN.fullmatch(cell):  # Nearly every cell of a large table.
        return float(cell)
    text = cell.strip().replace("−", "-")
    if doubtful := ONE_MARK.fullmatch(text):
        if doubtful[1] not in decimal_marks:
            raise ValueError(
                f"{cell!r} may hold thousands or decimals. Write no thousands separators, and one kind of decimal mark"
            )
    elif grouped := GROUPED.fullmatch(text):
        text = grouped[1] + grouped[3].replace(grouped[2], "") + (grouped[4] or "")
    if not PLAIN.fullmatch(text := text.replace(",", ".")):
        raise ValueError(f"{cell!r} is not a number. Give a plain one, such as -12.5")
    return float(text)


def is_number(cell: str) -> bool:
    try:
        parse_number(cell)
    except ValueError:
        return False
    return True


def decimal_mark(cell: str) -> str:
    """The mark that a cell shows beyond doubt to be for decimals, if any."""
    text = cell.replace("−", "-")
    mark = re.search(r"([.,])\d*([eE].*)?$", text)
    return mark[1] if mark and text.count(mark[1]) == 1 and not ONE_MARK.fullmatch(text) and is_number(text) else ""
