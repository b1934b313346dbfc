"""Printing a table for people, or for other programs."""

import csv
import json
import sys
from argparse import ArgumentParser, Namespace

from .._base.table import Table


def add_formats(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for name in ("csv", "json"):
        group.add_argument(f"--{name}", action="store_true", default=False, help=f"print {name.upper()}, not a table")


def show(table: Table, options: Namespace) -> None:
    if options.json:
        print(json.dumps(table, indent=2))
    elif options.csv:
        writer = csv.DictWriter(sys.stdout, dict.fromkeys(name for row in table for name in row), lineterminator="\n")
        writer.writeheader()
        writer.writerows(table)
    else:
        print(table)
