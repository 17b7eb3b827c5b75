"""The decorators that compile our numba kernels."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

from psiforge._base.imports import source_digest
from psiforge._base.progress import announce

# Sums are not reordered, since float32 residuals need their differences taken as written.
_ARITHMETIC = {"contract", "arcp", "nsz"}
_DIGEST_MARK = "_from_sources_"


class _CompileNotice(event.Listener):
    """Explains the pause when the disk cache has no machine code for an entry point."""

    _said = False

    def on_start(self, event: event.Event) -> None:
        if not self._said and _DIGEST_MARK in event.data["dispatcher"].__qualname__:
            announce("psiforge: compiling for this machine, once: up to a minute.")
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
    """Compile a step that allocates nothing, and so is spared the cost of counting references."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False)


def inlined_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that is so small that a call would cost more than its work."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel whose sums may be reordered, which lets them use vector instructions."""
    return _compile(
        function, no_cpython_wrapper=True, _nrt=False, fastmath=_ARITHMETIC | {"reassoc"}
    )


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a step that makes arrays."""
    return _compile(function, no_cpython_wrapper=True, _nrt=True)


def entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that Python calls. It releases the GIL, and is cached on disk."""
    # numba misses edits to callees and constants in other files, so the cache's name carries them.
    digest = source_digest(function.__module__, function.__code__.co_filename)
    function.__qualname__ += _DIGEST_MARK + digest
    try:
        return _compile(function, cache=True, nogil=True, _nrt=True)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return _compile(function, nogil=True, _nrt=True)
