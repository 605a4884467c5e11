"""TOML files and numbers, as people type them."""

import math
import re
import tomllib
from pathlib import Path
from typing import Any

_MAX_BYTES = 2**20
_BARE_DECIMAL_COMMAS = r"(?m)^[^#\n]*=\s*(\[(?=[^]]*\d,\d)(?=[^]]*\d, )[-\d, ]+\])"


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError("it is larger than 1 MB")
    table = tomllib.loads(text := path.read_text("utf-8-sig"))
    if found := re.search(_BARE_DECIMAL_COMMAS, text):
        raise ValueError(f"{found[1]} seems to have decimal commas; write points, or a space after every comma")
    return table


def plain_key(key: Any) -> str:
    return str(key).strip().lower().replace("-", "_")


def typed_number(key: str, value: str | float) -> float:
    """Text may have spaces, a percent sign, and a decimal comma where it cannot be one of thousands."""
    text = re.sub(r"\s", "", str(value)).replace("\u2212", "-")
    digits = text.removesuffix("%")
    try:
        number = float(digits if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", digits) else digits.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f'{key} {value!r} is not a plain, finite number, such as 1500.5 or "25%"')
    # Fifteen digits make 22.32% the very same float as 0.2232.
    return number if digits == text else round(number / 100, 15)
