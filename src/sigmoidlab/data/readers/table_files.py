"""Opening a table: text, xlsx or Parquet."""

import gzip
import io
import re
import warnings
import zlib
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd

from sigmoidlab.data.readers.layout import LINES_LOOKED_AT, SPACES, Layout, find_decimal_mark, find_layout
from sigmoidlab.data.readers.table import Table, arrays_of
from sigmoidlab.data.schema import Schema
from sigmoidlab.errors import UserError

LARGEST_TABLE = 2_000_000_000  # bytes
_HEAD = 1_000_000  # characters, from which the layout is worked out
_FOOTER = re.compile(r"(grand )?totals?:?|sum|mean|average|```|(source|notes?):.*", re.IGNORECASE)
_MARKS = {"point": ".", "comma": ","}
_ENCODINGS = ["utf_8", "cp1252", "utf_16"]  # what spreadsheets write. Given more, short files are misread
_NOT_READ = {
    ".xls": "an Excel 97 workbook",
    ".ods .numbers": "another program's spreadsheet",
    ".json .jsonl .ndjson": "JSON",
    ".xml .html .htm": "markup",
    ".arff": "Weka's ARFF",
    ".sav .dta .sas7bdat .rds .rdata .mat": "a statistics program's own file",
    ".db .sqlite .sqlite3": "a database",
    ".feather .arrow .h5 .hdf5 .npy .npz .pkl .pickle": "a binary store of arrays",
    ".zip .tar .tgz .bz2 .xz .7z .rar": "an archive",
    ".pdf .docx": "a document",
}


def read_table(
    path: Path, header: bool | None = None, decimal: str | None = None, schema: Schema | None = None
) -> Table:
    """The `schema` of the training table helps to tell a header, and settles a doubtful decimal mark."""
    schema = schema or {}
    suffix = path.suffix.lower()
    for kind in (kind for suffixes, kind in _NOT_READ.items() if suffix in suffixes.split()):
        raise UserError(f"{path} is {kind} ({suffix}). Give the table as CSV, xlsx or Parquet.")
    content, notes = _content(path), list[str]()
    try:
        if content.startswith(b"PAR1"):
            return Table.of(pd.read_parquet(io.BytesIO(content)), str(path))
        if content.startswith(b"PK\3\4"):
            content, notes = _largest_sheet(content)
    except Exception as error:  # each reader has errors of its own
        raise UserError(f"{path} is not a whole xlsx or Parquet file ({error}). Save it again.") from None
    match = charset_normalizer.from_bytes(content, threshold=2, cp_isolation=_ENCODINGS).best()

    def opened() -> IO[str]:
        return io.TextIOWrapper(io.BytesIO(content), match.encoding if match else None)

    with opened() as file:
        head = "".join(file.readlines(_HEAD) + list(islice(file, LINES_LOOKED_AT))) if match else "\0"
    if "\0" in head:
        raise UserError(f'{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as "CSV UTF-8".')
    layout = find_layout(
        head.replace("\ufeff", " "), str(path), header, {n.casefold() for n in schema.get("features", ())}
    )
    mark = _MARKS[decimal] if decimal else find_decimal_mark(head, layout, str(path), schema.get("decimal"))

    def parse(**options: Any) -> pd.DataFrame:
        with opened() as file:
            file.read(layout.start or head.startswith("\ufeff"))
            return _parsed(file, layout, str(path), decimal=mark, **options)

    frame = parse()
    frame = frame.dropna(how="all") if frame[0].isna().any() else frame
    while len(frame) > 1 and _FOOTER.fullmatch(last := str(frame[0].iloc[-1]).strip()):
        if (frame[0] == frame[0].iloc[-1]).sum() > 1:  # then it is a value like any other
            break
        notes.append(f"Left out row {frame.index[-1]}, which begins with {last[:20]!r}.")
        frame = parse(nrows=frame.index[-1] - layout.first_line).dropna(how="all")
    # Empty cells at the end of a row say nothing of the table's width.
    width = frame.shape[1]
    while width > layout.width and frame[width - 1].isna().all():
        width -= 1
    if layout.names and width > layout.width:
        row = frame.iloc[:, layout.width :].dropna(how="all").index[0]
        raise UserError(f"{path}, row {row}: more than {layout.width} cells. Remove the extra ones.")
    columns = arrays_of(frame.reindex(columns=range(max(width, layout.width))))

    def verbatim(k: int) -> np.ndarray:
        is_plain = columns[k].dtype.kind == "i" and not any(re.match(r"0\d|\+", c) for c in layout.column(k))
        if is_plain or k >= frame.shape[1]:
            return columns[k]
        return parse(usecols=[k], dtype=object)[k].reindex(frame.index).to_numpy()

    notes += layout.notes + (["Commas in numbers are read as decimal marks."] if mark == "," else [])
    return Table(str(path), layout.names, columns, frame.index.to_numpy(), mark, notes, verbatim)


def _content(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            # Seeking in a gzip file unpacks up to there, and keeps nothing.
            if file.seek(LARGEST_TABLE) and file.read(1):
                raise UserError(f"{path} is larger than {LARGEST_TABLE // 10**9} GB. Use a part of it.")
            file.seek(0)
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{path} is not a whole gzip file. Get it again.") from None


def _largest_sheet(workbook: bytes) -> tuple[bytes, list[str]]:
    """As CSV, since a sheet has titles and empty rows just as text does."""
    with warnings.catch_warnings(action="ignore"):  # of styles
        sheets = pd.read_excel(io.BytesIO(workbook), None, header=None, dtype=object, na_filter=False)
    name = max(sheets, key=lambda name: sheets[name].size)
    notes = [f"Read the sheet {name!r}, the largest of {len(sheets)}."] * (len(sheets) > 1)
    return sheets[name].to_csv(header=False, index=False).encode(), notes


def _parsed(file: IO[str], layout: Layout, name: str, **options: Any) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                file,
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                header=None,
                skipinitialspace=True,
                skip_blank_lines=False,  # so that the index counts the file's lines
                keep_default_na=False,  # NA may be a class
                na_values=[""],
                **options,
            )
    except pd.errors.ParserError as error:
        if uneven := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            row = int(uneven[2]) + layout.first_line - 1
            raise UserError(
                f"{name}, row {row}: {uneven[3]} cells, where the first has {uneven[1]}. Make them equal."
            ) from None
        raise UserError(f"{name} is not CSV: {str(error).strip()} Check its quotation marks.") from None
    frame.index += layout.first_line
    return frame
