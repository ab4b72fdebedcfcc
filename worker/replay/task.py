"""Reading the task off a file's labels, where they leave no doubt."""

from collections import Counter

from learners.steps import MAX_CLASSES
from schemas.config import Label
from schemas.errors import PrequentError
from worker.engine.classes import class_name
from worker.replay.timeline import Source

FEW_CLASSES = 10
"""More whole numbers than this could as well be counts as classes."""
_POSITIVE_WORDS = ("1", "yes", "y", "positive")


def settle_task(source: Source, task: str | None, positive: Label | None) -> tuple[str, Label | None]:
    """The task and the positive class: as given, or else as the labels show."""
    if task not in (None, "binary") or positive is not None:
        return task or "binary", positive
    counts: Counter[Label] = Counter()
    for block in source():
        counts.update(block.labels)
        del counts[None]
        if {class_name(label) for label in counts} == {"0", "1"}:
            return "binary", None
        if len(counts) > MAX_CLASSES:
            break
    names = {class_name(label) for label in counts}
    if not names:
        raise PrequentError("The file has no labels. Name their column with --label.")
    if names <= {"0", "1"}:
        return "binary", None
    if task is None and not any(isinstance(label, str) for label in counts):
        if any(isinstance(label, float) and not label.is_integer() for label in counts):
            return "regression", None
        if len(names) > FEW_CLASSES:
            raise PrequentError("The labels are many whole numbers. Say --task regression or --task multiclass.")
    if len(names) == 2:
        return "binary", min(
            counts, key=lambda label: (class_name(label).lower() not in _POSITIVE_WORDS, counts[label])
        )
    if task == "binary":
        examples = ", ".join(repr(label) for label, _ in counts.most_common(3))
        raise PrequentError(f"The labels are not two classes ({examples}). Name one with --positive, or change --task.")
    if 0 < len(words := [label for label in counts if isinstance(label, str)]) < len(counts):
        raise PrequentError(f"The labels mix numbers with text such as {words[0]!r}. Say which --task this is.")
    return "multiclass", None
