"""The sheets of an xlsx file, as a person sees them."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def load_sheets(path: Path, max_bytes: int) -> dict[str, pd.DataFrame]:
    """pandas' own reader would turn errors such as #REF!, and the lower cells of a merge, into empty cells."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                raise ValueError(f"it unpacks to more than {max_bytes // 2**30} GB")
            xml = b"".join(archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        # The warnings are about styles and extensions, which we do not read.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=b"<mergeCell " not in xml, data_only=True)
            sheets = {sheet.title: _cells(sheet) for sheet in book.worksheets}
            if _UNCALCULATED.search(xml):  # such a formula is shown as its text, and is refused where a value is needed
                for sheet in openpyxl.load_workbook(file, read_only=True).worksheets:
                    sheets[sheet.title] = sheets[sheet.title].mask(sheets[sheet.title] == "", _cells(sheet)).fillna("")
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
    cells = pd.DataFrame(sheet.iter_rows(values_only=True), dtype=object).fillna("")
    for merged in getattr(sheet, "merged_cells", ()):
        top, column = merged.min_row - 1, merged.min_col - 1
        cells.iloc[top : merged.max_row, column] = cells.iloc[top, column]
    return cells
