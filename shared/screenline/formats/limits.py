"""What a file may hold. Each limit lies above real use."""

from screenline.errors import TooLarge

MIB = 2**20
FILE_BYTES = 2048 * MIB
"""Of a file that streams, packed or unpacked."""
WHOLE_BYTES = 512 * MIB
"""Of what has to be held whole: a JSON document, or a workbook's unpacked sheets."""
PACKING = 200
"""How many times its own size a file may unpack to, once that is past `FREELY_UNPACKED`."""
FREELY_UNPACKED = 64 * MIB
ROWS = 20_000_000
SHEET_CELLS = 30_000_000
FORM_CELLS = 300_000_000
MEMBERS = 1000
COLUMNS = 10_000
LINE = 16 * MIB
CELL = 2**17
ID = 200
NESTING = 64
JSON_VALUES = 30_000_000
DECODED_VALUES = 4_000_000
"""Of JSON that is decoded at once: all but a list of records. A value costs many times its text."""


def allowance(size: int, unpacked: int) -> tuple[int, int]:
    """The bytes of memory and the seconds of CPU that opening a workbook or a Parquet file may take."""
    return min(256 * MIB + 16 * size + 4 * unpacked, 2048 * MIB), 30 + (4 * size + unpacked) // MIB


def at_most(limit: int, found: int, what: str) -> None:
    if found > limit:
        amount = f"{limit // MIB:,} MiB" if limit % MIB == 0 else f"{limit:,}"
        raise TooLarge(f"the limit is {amount} {what}, and this file is past it")


def unpacks_to(unpacked: int, packed: int, limit: int = FILE_BYTES) -> None:
    at_most(limit, unpacked, "unpacked")
    if unpacked > FREELY_UNPACKED:
        at_most(PACKING, unpacked // packed, "times a file's own size when it is unpacked")
