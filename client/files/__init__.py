"""Reads loggers' text files and workbooks as samples."""

from livesysid.client.files.options import FileError, FileOptions
from livesysid.client.files.reader import Block, Reader, read_samples

__all__ = ["Block", "FileError", "FileOptions", "Reader", "read_samples"]
