"""Arrow tables as the row groups of a Parquet file."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastlearn._read import Packaging
from fastlearn._system import printable
from fastlearn.errors import DataError

_GROUP_BYTES = 1 << 25


@contextlib.contextmanager
def writing_parquet(stream: Any, name: str, packaging: Packaging) -> Iterator[Callable[[Any], None]]:
    """A function that takes tables with the same columns. Without a schema, the first row group settles the types."""
    held: list[Any] = []
    size, writer = 0, None

    def write_group() -> None:
        nonlocal size, writer
        if writer is None:
            schema = _common_schema(held) if packaging.schema is None else packaging.schema
            writer = stack.enter_context(pq.ParquetWriter(stream, schema, compression=packaging.parquet_codec))
        if tables := [_as_schema(table, writer.schema, name) for table in held if table.num_rows]:
            writer.write_table(pa.concat_tables(tables))
        held.clear()
        size = 0

    def write(table: Any) -> None:
        nonlocal size
        if size >= _GROUP_BYTES:
            write_group()
        held.append(table)
        size += table.get_total_buffer_size()

    with contextlib.ExitStack() as stack:
        yield write
        write_group()


def _common_schema(tables: list[Any]) -> Any:
    fields = []
    for name in tables[0].column_names:
        try:
            schemas = [pa.schema([table.field(name).with_nullable(True)]) for table in tables]
            field = pa.unify_schemas(schemas, promote_options="permissive").field(0)
        except pa.ArrowException:
            field = pa.field(name, pa.string())
        fields.append(field.with_type(pa.string()) if pa.types.is_null(field.type) else field)
    return pa.schema(fields)


def _as_schema(table: Any, schema: Any, name: str) -> Any:
    columns = []
    for column, field in zip(table.columns, schema, strict=True):
        try:
            columns.append(column if column.type == field.type else column.cast(field.type))
        except pa.ArrowException:
            raise DataError(
                f"{name}: the column '{printable(field.name, 40)}' holds {field.type} in some rows and {column.type} "
                "in others, and Parquet needs one type. Leave it out, or write JSON Lines."
            ) from None
    return pa.Table.from_arrays(columns, schema=schema)
