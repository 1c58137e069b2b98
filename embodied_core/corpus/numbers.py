"""Numbers in a format that has no types, such as CSV, however they are spelled."""

import pyarrow as pa
import pyarrow.compute as pc

WHOLE, DECIMAL_POINT, DECIMAL_COMMA = "whole", "decimal point", "decimal comma"

_MISSING = r"(?i)^(?:|na|n/a|nan|null|none|#n/a|#(?-i:[A-Z/0]+)[!?])$"
_GAP = r"[ \x{a0}\x{202f}]"
# A leading zero or a bare exponent marks a code, such as 007 or 1e3.
_DECIMAL = r"^-?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:(?:[%s]|%s)\d{3}){1,4})(?:[%s]\d+)?(?:[eE][-+]\d+)?$"
_PATTERNS = {
    WHOLE: r"^-?(?:0|[1-9]\d{0,17})(?:[.,]00?)?$",
    DECIMAL_POINT: _DECIMAL % (",", _GAP, "."),
    DECIMAL_COMMA: _DECIMAL % (".", _GAP, ","),
}
_IGNORED = {WHOLE: r"[.,].*", DECIMAL_POINT: f",|{_GAP}", DECIMAL_COMMA: rf"\.|{_GAP}"}


def spellings(column: pa.Array) -> list[str]:
    """Those in which every value is a number or missing, and no two values are one number (1.1 and 1.10)."""
    values = _present(pc.unique(column)).drop_null()
    return [
        spelling
        for spelling, pattern in _PATTERNS.items()
        if pc.all(pc.match_substring_regex(values, pattern), min_count=0).as_py()
        and (spelling == WHOLE or len(pc.unique(to_numbers(values, spelling))) == len(values))
    ]


def to_numbers(column: pa.Array, spelling: str) -> pa.Array:
    digits = pc.replace_substring_regex(_present(column), _IGNORED[spelling], "")
    return pc.replace_substring(digits, ",", ".").cast(pa.int64() if spelling == WHOLE else pa.float64())


def _present(column: pa.Array) -> pa.Array:
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.match_substring_regex(column, _MISSING), pa.scalar(None, pa.string()), column)
