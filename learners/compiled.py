"""Compiling per-event loops with numba, and caching them under a digest of their sources."""

import functools
import hashlib
import inspect
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numpy.typing import NDArray

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels work in arrays that they are given. With no allocation there need be no reference counting, which would
# cost an atomic operation for every array of a state in every call.
OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: _Function, *reached: type) -> _Function:
    """Compile a function that Python calls, on its first call, and keep the result on disk.

    `reached` are classes whose modules it uses without importing them.
    """
    compiled = numba.njit(function, nogil=True, **OPTIONS)
    shared_directory = numba.config.CACHE_DIR
    sources = (inspect.getfile(function), *map(inspect.getfile, reached))
    numba.config.CACHE_DIR = str(_cache_directory(*map(Path, sources)))
    with suppress(RuntimeError):  # Nowhere to write: compile at every start.
        compiled.enable_caching()
    numba.config.CACHE_DIR = shared_directory
    return cast(_Function, compiled)


def inner(function: _Function) -> _Function:
    """Compile a function that only kernels call. Called from Python, it runs as plain Python."""
    return cast(_Function, numba.extending.register_jitable(forceinline=True, **OPTIONS)(function))


def outlined(function: _Function) -> _Function:
    """Like `inner`, but called and not copied into each caller, which compiles faster where it is large."""
    return cast(_Function, numba.extending.register_jitable(**OPTIONS)(function))


def reduction(function: _Function) -> _Function:
    """Like `outlined`, and free to add in any order, so that a sum is vectorised. NaN keeps its meaning.

    The last bits then depend on the processor's vector width, though never on batching.
    """
    return cast(_Function, numba.extending.register_jitable(fastmath={"reassoc", "contract"}, **OPTIONS)(function))


@functools.cache
def _cache_directory(*sources: Path) -> Path:
    """numba notices edits to a kernel's own file only, not to the functions and constants that it imports."""
    found, unread = set(sources), list(sources)
    while unread:
        new = _imports(unread.pop()) - found
        found, unread = found | new, [*unread, *new]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sorted(found)))
    root = os.environ.get("PREQUENT_CACHE_DIR") or platformdirs.user_cache_dir("prequent")
    return Path(root, "kernels", digest.hexdigest()[:16])


@functools.cache
def _imports(source: Path) -> frozenset[Path]:
    """The modules that a file imports from our packages, or from beside itself."""
    candidates = (
        root.joinpath(*dotted.split(".")).with_suffix(".py")
        for package, name in re.findall(
            r"^(?:from ([\w.]+) )?import \(?\s*(\w+)", source.read_text("utf-8"), re.MULTILINE
        )
        for dotted in filter(None, (package, f"{package}.{name}".strip(".")))
        for root in (Path(__file__).parent.parent, source.parent)
    )
    return frozenset(filter(Path.is_file, candidates))
