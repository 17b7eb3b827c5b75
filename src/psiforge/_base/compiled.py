"""The decorators that compile our numba kernels."""

import sys
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

from psiforge._base.imports import source_digest

# No reassociation: float32 residuals are accurate only if differences are taken as written.
_ARITHMETIC = {"contract", "arcp", "nsz"}
_DIGEST_MARK = "_from_sources_"


class _CompileNotice(event.Listener):
    """Explains the pause when the disk cache has no machine code for an entry point."""

    _said = False

    def on_start(self, event: event.Event) -> None:
        if not self._said and _DIGEST_MARK in event.data["dispatcher"].__qualname__:
            print("psiforge: compiling for this machine, once: up to a minute.", file=sys.stderr)
            self._said = True

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    defaults: dict[str, Any] = {
        "fastmath": _ARITHMETIC,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
    }
    return cast(Function, numba.njit(**(defaults | options))(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that allocates nothing, and so is spared the cost of counting references."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False)


def inlined_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel so small that a call would cost more than its work."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets them use vector instructions."""
    return _compile(
        function, no_cpython_wrapper=True, _nrt=False, fastmath=_ARITHMETIC | {"reassoc"}
    )


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that makes arrays."""
    return _compile(function, no_cpython_wrapper=True, _nrt=True)


def entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that Python calls. It releases the GIL, and its machine code is cached on disk."""
    # numba misses edits to callees and constants in other files, so the cache's name carries them.
    digest = source_digest(function.__module__, function.__code__.co_filename)
    function.__qualname__ += _DIGEST_MARK + digest
    try:
        return _compile(function, cache=True, nogil=True, _nrt=True)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return _compile(function, nogil=True, _nrt=True)
