"""Parquet in S3, or in a store that speaks its protocol: one object, or a folder of partitions."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pyarrow as pa
from pyarrow import fs

from ...engine.errors import ElverError, InvalidInput
from ..addresses import secrets_of
from ..records import NO_RECORD, FileRecord, parse_record
from ..source import Source, Target
from . import parquet


@contextmanager
def open_table(address: str) -> Iterator[Source]:
    with _connected(address) as (bucket, key):
        source = parquet.from_files(_files(bucket, key, address), Path(key), system=bucket)
    yield source


def read_record(address: str) -> FileRecord:
    with _connected(address) as (bucket, key):
        if (files := _files(bucket, key, address)) != [Path(key)]:
            return NO_RECORD
        stored = (parquet.footer(files[0], bucket).metadata or {}).get(b"elver")
    return parse_record(stored, address) if stored else NO_RECORD


def write_table(target: Target, batches: Iterable[pa.RecordBatch]) -> None:
    """Write a local file and then upload it, as a stream that was cut short would still appear."""
    address = str(target.address)
    if not urlsplit(address).path.lower().endswith(parquet.SUFFIXES):
        raise InvalidInput(f"Elver writes Parquet to S3, so end {address} with .parquet.")
    with tempfile.TemporaryDirectory() as folder:
        local = replace(target, path=Path(folder, "table.parquet"))

        def following() -> Iterator[pa.RecordBatch]:
            yield from batches
            local.record = target.record  # which grows while the rows are made

        parquet.write_parquet(local, following())
        with _connected(address) as (bucket, key):
            fs.copy_files(str(local.path), key, destination_filesystem=bucket)


@contextmanager
def _connected(address: str) -> Iterator[tuple[fs.FileSystem, str]]:
    """Yield the store and the object's path in it. Keys come from where AWS's tools find them."""
    url, login = urlsplit(address), secrets_of(address)
    query = dict(parse_qsl(url.query))
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        query.setdefault("endpoint_override", endpoint)
    keys = ":".join(quote(value, safe="") for value in login.values())
    place = f"{keys}@{url.netloc}" if keys else url.netloc
    try:
        yield fs.FileSystem.from_uri(f"s3://{place}{quote(url.path, '/%')}?{urlencode(query)}")
    except OSError as error:
        raise ElverError(
            f"{address} cannot be reached ({error}). Check the bucket, AWS_ENDPOINT_URL and keys."
        ) from None
    except pa.ArrowInvalid:  # whose words would quote the keys
        raise InvalidInput(f"Write {address} as s3://BUCKET/KEY.") from None


def _files(bucket: fs.FileSystem, key: str, address: str) -> list[Path]:
    found = bucket.get_file_info(key)
    if found.type == fs.FileType.NotFound:
        raise InvalidInput(f"{address} does not exist. Check the bucket and the key.")
    if found.is_file:
        return [Path(key)]
    within = bucket.get_file_info(fs.FileSelector(key, recursive=True))
    return parquet.in_order((Path(each.path) for each in within if each.is_file), Path(key))
