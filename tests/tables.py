"""Seeded tables for the tests that run the program."""

import csv

import numpy as np


def drifting_rows(count, seed=0):
    """Three numbers, one of them sometimes missing, a string, and a label whose rule turns halfway."""
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, count))
    colours = random.choice(["red", "green", "blue"], count)
    turn = np.where(np.arange(count) < count // 2, 1, -1)
    labels = 2 * a + turn * b + (colours == "red") + 0.5 * random.normal(size=count) > 0.3
    c = np.where(random.random(count) < 0.1, None, (1000 * c).round(2))
    columns = {"a": a.round(4), "b": b.round(4), "c": c, "colour": colours, "label": labels.astype(int)}
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*(each.tolist() for each in columns.values()), strict=True)
    ]


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
