"""Imported as `fasttext`, it puts fastvec's package in its own place."""

from fastvec.fasttext import install

install()
