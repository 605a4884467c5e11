"""Numba pipelines for functions that only other compiled functions call.

Numba would optimise each of them and make its machine code, only to do both again in every caller.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Optimised(JITCodeLibrary):  # type: ignore[misc]
    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Plain(_Optimised):
    def _optimize_final_module(self) -> None:
        """Left to the caller."""


def _entry_point(*_: Any) -> Any:
    """Numba files a function's code under its entry point, which must be a built-in function of its own."""
    return object().__dir__


class LinkedPipeline(Compiler):  # type: ignore[misc]
    """Makes LLVM code for callers to link, and no machine code."""

    library: type[_Optimised] = _Plain

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.targetctx = state.targetctx.subtarget(get_executable=_entry_point)
        return super().define_pipelines()


class OptimisedPipeline(LinkedPipeline):
    """Also optimises the function by itself, before any caller takes it in."""

    library = _Optimised
