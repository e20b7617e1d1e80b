"""Writes files for the tests with pyarrow, or checks that it reads from them the same rows."""

import datetime as dt
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

COLUMNS = {
    "flag": pa.array([True, None, False]),
    "tiny": pa.array([-128, None, 127], pa.int8()),
    "unsigned": pa.array([2**32 - 1, None, 0], pa.uint32()),
    "small": pa.array([Decimal("-9999.99"), None, Decimal("0.10")], pa.decimal128(6, 2)),
    "large": pa.array([Decimal(1 - 10**38), None, Decimal(128)], pa.decimal128(38, 0)),
    "ratio": pa.array([0.1, None, -1e300]),
    "text": pa.array(["日本", None, ""]),
    "day": pa.array([dt.date(1969, 12, 31), None, dt.date(1970, 1, 3)]),
    "clock": pa.array([1, None, 86399999], pa.time32("ms")),
    "at": pa.array([-1, None, 86400_000_000], pa.timestamp("us")),
    "grid": pa.array([[[1, None], [], None], None, []], pa.list_(pa.list_(pa.int32()))),
    "pairs": pa.array(
        [[("a", {"n": 1, "tags": ["x"]}), ("b", None)], None, [("c", {"n": None, "tags": []})]],
        pa.map_(pa.string(), pa.struct([("n", pa.int64()), ("tags", pa.list_(pa.string()))])),
    ),
}
TABLE = pa.concat_tables([pa.table(COLUMNS)] * 2000).combine_chunks()
STYLES: dict[str, dict[str, object]] = {
    "default": {},
    "plain": {"compression": "none", "use_dictionary": False, "data_page_size": 64, "row_group_size": 2500},
    "int96": {"compression": "gzip", "use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
    "v2": {"compression": "zstd", "data_page_version": "2.0", "write_page_index": True, "store_decimal_as_integer": True},
    "delta": {
        "compression": "lz4",
        "use_dictionary": False,
        "column_encoding": {"text": "DELTA_BYTE_ARRAY", "tiny": "DELTA_BINARY_PACKED", "ratio": "BYTE_STREAM_SPLIT"},
    },
}
STYLES["delta_v2"] = {**STYLES["delta"], "data_page_version": "2.0", "data_page_size": 512}
STYLES["delta_nested"] = {
    "use_dictionary": False,
    "column_encoding": {
        "text": "DELTA_LENGTH_BYTE_ARRAY",
        "at": "DELTA_BINARY_PACKED",
        "pairs.key_value.key": "DELTA_BYTE_ARRAY",
    },
}
STYLES["delta_fixed"] = {"use_dictionary": False, "column_encoding": {"large": "DELTA_BYTE_ARRAY"}}

step, folder = sys.argv[1], Path(sys.argv[2])
if step == "write":
    for name, style in STYLES.items():
        pq.write_table(TABLE, folder / name, **style)
else:
    for path in sys.argv[3:]:
        if not pq.read_table(folder / path, coerce_int96_timestamp_unit="us").cast(TABLE.schema).equals(TABLE):
            sys.exit(f"{path} holds other rows")
