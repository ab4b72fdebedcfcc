from types import SimpleNamespace

import msgspec
import pytest

from worker.tables import Layout, read_blocks


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads a path, or text or bytes saved as a file, and joins the blocks."""
    folder = tmp_path_factory.mktemp("tables")

    def read(source, name="table.csv", **layout):
        if isinstance(source, str | bytes):
            (folder / name).write_bytes(source.encode() if isinstance(source, str) else source)
            source = folder / name
        blocks = list(read_blocks(source, Layout(**layout)))
        table = SimpleNamespace(sizes=[len(block.labels) for block in blocks])
        for field, parts in zip(blocks[0]._fields, zip(*blocks, strict=True), strict=True):
            setattr(table, field, None if parts[0] is None else [value for part in parts for value in part])
        as_json = msgspec.json.decode(msgspec.json.encode(table.features))
        table.features = msgspec.msgpack.decode(msgspec.msgpack.encode(table.features))
        assert table.features == as_json
        return table

    return read
