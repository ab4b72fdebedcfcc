"""Reads users' table files, a block of rows at a time."""

from worker.tables.blocks import Block, read_blocks
from worker.tables.layout import Layout

__all__ = ["Block", "Layout", "read_blocks"]
