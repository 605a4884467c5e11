"""The sheets of an xlsx file, as a person sees them."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from bench.files.source import Percentage

_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_EMPTY_RESULT = "\0"  # of a formula that was calculated, and gave ""
_LITERAL_TEXT = re.compile(r'"[^"]*"|[\\_*].')


def load_sheets(path: Path, max_bytes: int) -> dict[str, pd.DataFrame]:
    """pandas' own reader would turn errors such as #REF!, and the lower cells of a merge, into empty cells."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                raise ValueError(f"it unpacks to more than {max_bytes // 2**30} GB")
            xml = b"".join(archive.read(name) for name in archive.namelist() if "worksheets/" in name)
            settings = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
        # A writer that cannot calculate stores 0 for each formula, and asks the spreadsheet to do it on opening.
        has_placeholders = bool(re.search(rb"fullCalcOnLoad=.(1|true)", settings)) and b"</f>" in xml
        # The warnings are about styles and extensions, which we do not read.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=b"<mergeCell " not in xml, data_only=True)
            sheets = {sheet.title: _cells(sheet) for sheet in book.worksheets}
            # A formula with no value is shown as its text, and is refused where a value is needed.
            if has_placeholders or _UNCALCULATED.search(xml):
                for sheet in openpyxl.load_workbook(file, read_only=True).worksheets:
                    values = sheets[sheet.title]
                    unknown = (values == "") | ((values == 0) & has_placeholders)
                    sheets[sheet.title] = values.mask(unknown, _cells(sheet)).fillna("")
        sheets = {name: cells.mask(cells == _EMPTY_RESULT, "") for name, cells in sheets.items()}
    except Exception as error:  # openpyxl lets through whatever its XML and zip readers raise
        raise ValueError(f"{path.name} cannot be read as an xlsx workbook: {error}") from None
    return {
        name: cells.loc[:, : (cells != "").any()[::-1].idxmax()]
        for name, cells in sheets.items()
        if (cells != "").any(axis=None)
    }


def _cells(sheet: Any) -> pd.DataFrame:
    if hasattr(sheet, "reset_dimensions"):
        sheet.reset_dimensions()  # some writers state them wrongly
    cells = pd.DataFrame((list(map(_value, row)) for row in sheet.iter_rows()), dtype=object).fillna("")
    for merged in getattr(sheet, "merged_cells", ()):
        top, column = merged.min_row - 1, merged.min_col - 1
        cells.iloc[top : merged.max_row, column] = cells.iloc[top, column]
    return cells


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None and cell.data_type == "str":
        return _EMPTY_RESULT
    if type(value) in (int, float) and "%" in (shown := cell.number_format) and "%" in _LITERAL_TEXT.sub("", shown):
        return Percentage(value)
    return getattr(value, "text", value)  # an array formula is an object
