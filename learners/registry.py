"""The learners that a configuration can name. Each family's package lists its own, and a user's is imported."""

import importlib
import inspect
import re

from learners import blend, kernels, linear, prototypes, recursive, trees
from learners.contract import Learner
from learners.gaussian_nb import GaussianNaiveBayes

LEARNERS: dict[str, type[Learner]] = {"gaussian_nb": GaussianNaiveBayes}
for family in (blend, kernels, linear, prototypes, recursive, trees):
    LEARNERS |= family.LEARNERS
DEFAULT_LEARNER = "auto"


def import_learner(reference: str) -> type[Learner]:
    """The class that `module:Class` names. This runs the module. Raise ValueError, with the cure."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", reference):
        raise ValueError('write your own learner as "module:Class", with a module\'s name and not a path')
    module_name, class_name = reference.split(":")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise ValueError(
                f"there is no module {module_name}: install it, or add its folder to PYTHONPATH"
            ) from error
        raise ValueError(f"importing {module_name} raised {type(error).__name__}: {error}") from error
    kind = getattr(module, class_name, None)
    if kind is None:
        raise ValueError(f"{module_name} has no {class_name}")
    if not inspect.isclass(kind) or not issubclass(kind, Learner):
        raise ValueError(f"{class_name} must be a subclass of learners.contract.Learner")
    if kind.allocate is Learner.allocate:
        raise ValueError(f"{class_name} must define allocate")
    return kind
