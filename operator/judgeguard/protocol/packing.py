"""Gzip, for what travels in ConfigMaps."""

import gzip
import io
import zlib

from judgeguard.api.errors import InputError

MAX_INFLATED_BYTES = 64 * 2**20


def deflate(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=6, mtime=0)


def inflate(data: bytes, what: str) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_INFLATED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{what} are damaged or not gzip") from error
    if len(inflated) > MAX_INFLATED_BYTES:
        raise InputError(f"{what} are larger than {MAX_INFLATED_BYTES // 2**20} MiB once unpacked")
    return inflated


# A ConfigMap holds 1 MiB, and one holds a shard's results.
MAX_PACKED_BYTES = 950_000
