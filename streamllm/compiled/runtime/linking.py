"""Separate compilation, so that each routine is optimised and turned into machine code once.

Numba copies every callee into its caller and compiles it again there, at each level of calls. Here
an inline routine stays as LLVM's IR until a caller takes it in, and any other is called by name.
A user's loop therefore compiles quickly, and runs the very machine code that Python's calls do.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary

Need = Callable[[], object]  # loads a routine that is called by name


class Library(JITCodeLibrary):
    """The code of one routine for one signature."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.needs: set[Need] = set()

    def _optimize_functions(self, module: Any) -> None:
        """Left to the one pass over the whole module."""
        module.data_layout = self._codegen._data_layout

    def link(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self.needs |= library._reload_init
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)

    def export(self) -> bytes:
        raise NotImplementedError

    def restore(self, code: bytes, needs: set[Need]) -> None:
        """Become what `export` described."""
        self.needs = needs
        for need in needs:
            need()


class InlineCode(Library):
    def finalize(self) -> None:
        self.link()
        self._reload_init, self._finalized = self.needs, True

    def export(self) -> bytes:
        return self._final_module.as_bitcode()

    def restore(self, code: bytes, needs: set[Need]) -> None:
        super().restore(code, needs)
        self._final_module = binding.parse_bitcode(code)
        self.finalize()


class MachineCode(Library):
    def __init__(self, codegen: Any, name: str, load: Need) -> None:
        super().__init__(codegen, name)
        self.enable_object_caching()
        # Numba hands this on to every caller, and runs it before it loads one from a user's cache.
        self._reload_init = {load}
        self._shared_module = binding.parse_assembly(str(codegen._create_empty_module(name)))

    def finalize(self) -> None:
        self.link()
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)
        self._finalize_final_module()

    def export(self) -> bytes:
        return self._get_compiled_object()

    def restore(self, code: bytes, needs: set[Need]) -> None:
        super().restore(code, needs)
        self._set_compiled_object(code)
        self._finalize_final_module()

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return self._codegen._engine.get_function_address(name)
