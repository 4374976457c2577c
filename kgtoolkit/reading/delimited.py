"""Tables as the bytes of TSV, CSV and Parquet files."""

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Strings, as_bytes, joined, matches, strings

# A spreadsheet would run a name such as =SUM(A1) as a formula. An apostrophe before it prevents that.
FORMULA = r"(?s:[=+@\t\r]|-.*[^0-9.-])"


def delimited(table: pa.Table, separator: str, *, header: bool) -> bytes:
    """CSV is safe to open in a spreadsheet. TSV, which is for programs, has every name as it is."""
    text = f"{separator.join(table.column_names)}\n".encode() if header else b""
    if not len(table):
        return text
    cells = [_cells(column.combine_chunks(), separator) for column in table.columns]
    return text + as_bytes(joined(*cells[:-1], joined(cells[-1], "\n"), separator=separator))


def without_guards(cells: Strings) -> Strings:
    """Takes the apostrophes off again, unless an unguarded cell shows that they are part of the names."""
    if not pc.starts_with(cells, "'").true_count or matches(cells, f"^{FORMULA}").any():
        return cells
    return pc.replace_substring_regex(cells, f"^'('*{FORMULA})", r"\1")


def parquet_bytes(table: pa.Table) -> bytes:
    import pyarrow.parquet

    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table, sink)
    return bytes(sink.getvalue())


def _cells(values: pa.Array, separator: str) -> Strings:
    if pa.types.is_large_list(values.type):
        return pc.binary_join(values.cast(pa.large_list(pa.large_string())), strings([" "])[0])
    texts = values.cast(pa.large_string())
    if texts.null_count:
        texts = pc.coalesce(texts, strings([""])[0])
    if not pa.types.is_large_string(values.type):
        return texts
    if separator == ",":
        texts = pc.replace_substring_regex(texts, f"^('*{FORMULA})", r"'\1")
    needs_quotes = pc.match_substring_regex(texts, r'[",\r\n]' if separator == "," else r'^"|[\t\r\n]')
    if not needs_quotes.true_count:
        return texts
    return pc.if_else(needs_quotes, joined('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
