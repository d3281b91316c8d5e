"""Excel workbooks."""

import io
import zipfile
from pathlib import Path
from typing import Any

from biasaudit.data.labels import plain_name
from biasaudit.data.tables.header import tabulate
from biasaudit.data.tables.records import cell_text
from biasaudit.data.tables.table import FileOptions, Row, Table
from biasaudit.errors import InputError, first_line, listed
from biasaudit.files import read_bytes


def read_workbook(path: Path, options: FileOptions) -> Table:
    """Reads the sheet that `options` names, or else the only one with a table of the kind wanted."""
    sheets = _read_sheets(path)
    if options.sheet is not None:
        wanted = {name: rows for name, rows in sheets.items() if plain_name(name) == plain_name(str(options.sheet))}
        if not wanted:
            raise InputError(f"{path} has no sheet {options.sheet!r}. Set data.sheet to one of {listed(sheets)}.")
        sheets = wanted
    filled = {name: rows for name, rows in sheets.items() if any(row.filled for row in rows)}
    if not filled:
        raise InputError(f"{path} is empty. Check the path.")
    tables = {name: tabulate(f"{path} (sheet {name})", rows, options.headings) for name, rows in filled.items()}
    with_rows = [name for name, table in tables.items() if table.rows]
    if len(with_rows) > 1:
        raise InputError(
            f"{path} has several sheets of rows: {listed(with_rows)}. "
            "Save one as a file of its own, or for the data, name it in data.sheet."
        )
    return tables[(with_rows or list(tables))[0]]


def _read_sheets(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    content = read_bytes(path)
    try:
        typed = openpyxl.load_workbook(io.BytesIO(content))
        has_formulas = any(cell.data_type == "f" for sheet in typed.worksheets for row in sheet.rows for cell in row)
        computed = openpyxl.load_workbook(io.BytesIO(content), data_only=True) if has_formulas else typed
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} as a workbook ({first_line(error)}). Save it again.") from error
    return {
        sheet.title: [
            Row(line, [_text(cell, computed[sheet.title].cell(line, cell.column)) for cell in cells])
            for line, cells in enumerate(sheet.rows, 1)
        ]
        for sheet in typed.worksheets
    }


def _text(typed: Any, computed: Any) -> str:
    """A post that starts with = is stored as a formula that has no result, or whose result is an error."""
    from openpyxl.utils.escape import unescape

    # A formula whose result is the empty text has the type "str".
    has_result = computed.data_type != "e" and (computed.value is not None or computed.data_type == "str")
    return cell_text(unescape(cell_text(computed.value if has_result else typed.value)))
