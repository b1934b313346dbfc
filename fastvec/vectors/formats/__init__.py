"""Vector files, ours and other tools'."""

from .exporting import FORMATS, check_name, choose, write
from .importing import is_parquet, kind_in, read, read_rows
from .lines import LoadOptions

__all__ = ["FORMATS", "LoadOptions", "check_name", "choose", "is_parquet", "kind_in", "read", "read_rows", "write"]
