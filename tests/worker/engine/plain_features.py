"""Flattening an event's features in plain Python, as `docs/events.md` describes it."""

import math

_MASK = 2**64 - 1


def flatten(features, select=(), ignore=(), categorical=()):
    """[((name, is_text), value)] in the order written. A text's value is its token."""
    entries = []

    def walk(value, name, ancestors):
        names = {*ancestors, name}
        if names & {*ignore}:
            return
        if isinstance(value, dict):
            for key, item in value.items():
                walk(item, _child(name, key), names)
        elif isinstance(value, list):
            for place, item in enumerate(value):
                is_code = names & {*categorical} and not isinstance(item, dict | list)
                walk(item, name if is_code or isinstance(item, str | bytes) else _child(name, place), names)
        elif _is_present(value) and (not select or names & {*select}):
            is_text = isinstance(value, str | bytes) or bool(names & {*categorical})
            column = (name or "").encode()
            entries.append(((column, is_text), token(column, value) if is_text else float(value)))

    walk(features, None, set())
    return entries


def token(name, value):
    """FNV-1a of the name and the text, through SplitMix64's finaliser. Stored rows hold these, so they are fixed."""
    text = value if isinstance(value, bytes) else value.encode() if isinstance(value, str) else b"%d" % value
    state = 0xCBF29CE484222325
    for byte in name + b"\0" + text:
        state = (state ^ byte) * 0x100000001B3 & _MASK
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    state = (state ^ state >> 27) * 0x94D049BB133111EB & _MASK
    return float((state ^ state >> 31) >> 11)


def _child(name, key):
    return str(key) if name is None else f"{name}.{key}"


def _is_present(value):
    return isinstance(value, str | bytes | int) or (isinstance(value, float) and math.isfinite(value))
