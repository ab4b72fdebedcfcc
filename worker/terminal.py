"""Users' text on its way to a terminal."""


def printable(text: str) -> str:
    """With control characters spelled out, so that a name from a record or a file cannot move the cursor."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def some_of(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
