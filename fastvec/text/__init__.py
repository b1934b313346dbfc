"""From files, tables and iterables to tokens."""
