"""The checksum of stored rows. It is part of the format, so it never changes."""

from zlib import crc32


def checksum(*values: bytes | str | int | None) -> int:
    """CRC-32, which finds every flipped bit, and any other damage but for one case in four billion."""
    crc = 0
    for value in values:
        if isinstance(value, int):
            # A flag is read back as a number by one driver, and as a bool by the other.
            crc = crc32(b"%d\n" % value, crc)
        else:
            crc = crc32(value if isinstance(value, bytes) else f"{value}\n".encode(), crc)
    return crc
