"""Reads plant logs as samples: text files, workbooks, Parquet and MATLAB files. It prints nothing."""

from livesysid.client.files.options import FileError, FileOptions, NoDataError
from livesysid.client.files.reader import Block, Reader, read_samples

__all__ = ["Block", "FileError", "FileOptions", "NoDataError", "Reader", "read_samples"]
