"""The `@routine` decorator: the one place that sets Numba's options."""

import pickle
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import compiler, serialize, sigutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from streamllm.compiled.runtime import cache
from streamllm.compiled.runtime.builtin import builtin, wrapper_module
from streamllm.compiled.runtime.linking import InlineCode, Library, MachineCode

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    "nopython": True,
    # Without Numba's runtime there is no reference counting, and a routine that would allocate
    # does not compile. Nor does one that returns an array: pass it one to fill.
    "_nrt": False,
    # Set, so that a caller's fastmath is not inherited. No flag at all: NaN checks stay, and the
    # bits do not depend on what the optimiser did. `lanes` fuses a * b + c by a fixed rule.
    "fastmath": False,
    "error_model": "numpy",
    "forceinline": False,
    # Only entry points need a wrapper, and they get ours.
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


class Pipeline(compiler.Compiler):
    """Numba's own passes, writing into one of our libraries."""

    def __init__(self, owner: "Routine", *args: Any) -> None:
        super().__init__(*args)
        self.state.library = owner.new_library(self.state.args)
        self.state.flags.no_compile = True
        self.is_ours = owner.is_ours

    def _compile_bytecode(self) -> Any:
        if self.is_ours:  # cached callers refer to the symbol, so it must not carry a counter
            self.state.func_id.unique_id = 0
        return super()._compile_bytecode()


class Routine(CPUDispatcher):
    """A function compiled with our options and cache, to be called from other compiled code."""

    def __init__(self, function: Callable[..., Any], entry: bool = False, **options: bool) -> None:
        super().__init__(function, {}, OPTIONS | options, partial(Pipeline, self))
        self.full_name = f"{function.__module__}.{function.__qualname__}"
        self.is_ours, self.is_entry = cache.covers(self.full_name), entry

    def new_library(self, args: tuple[Any, ...]) -> Library:
        codegen = self.targetctx.codegen()
        if self.targetoptions["forceinline"]:
            return InlineCode(codegen, self.full_name)
        return MachineCode(codegen, self.full_name, partial(load_routine, self, args))

    @global_compiler_lock
    def compile(self, signature: Any) -> Any:
        """Load or compile for these argument types. An entry point returns its Python function."""
        args, result_type = sigutils.normalize_signature(signature)
        args = tuple(args)
        if args not in self.overloads:
            key = None
            if self.is_ours and all(getattr(kind, "cacheable", True) for kind in args):
                machine = self.targetctx.codegen().magic_tuple()
                key = f"{self.__name__}-{cache.digest(self.full_name, [*map(str, args)], machine)}"
            self.install(*(self.recall(key, args) or self.build(key, args, result_type)))
        return self.overloads[args].entry_point

    def recall(self, key: str | None, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if not (payload := key and cache.read(key)):
            return None
        code, needs, description, signature = pickle.loads(payload)
        library = self.new_library(args)
        library.restore(code, needs)
        return library, description, signature

    def build(self, key: str | None, args: tuple[Any, ...], result_type: Any) -> tuple[Any, ...]:
        details = {"dispatcher": self, "args": args, "return_type": result_type}
        with numba.core.event.trigger_event("numba:compile", data=details):
            result = self._compiler.compile(args, result_type)
        library, description = result.library, result.fndesc
        if self.is_entry:
            library.add_ir_module(wrapper_module(result.target_context, description))
        library._ensure_finalized()
        description.typemap = description.calltypes = None
        if key and not library.has_dynamic_globals:
            record = library.export(), library.needs, description, result.signature
            cache.write(key, serialize.dumps(record))
        return library, description, result.signature

    def install(self, library: Library, description: Any, signature: Any) -> None:
        """Make the code known to Numba, under its Python function or else under a mere key."""
        function = builtin(library, description) if self.is_entry else object()
        self.targetctx.insert_user_function(function, description, [library])
        self.overloads[signature.args] = compiler.compile_result(
            entry_point=function, library=library, fndesc=description, signature=signature
        )

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile once per type, not once more for every constant that a caller passes."""
        plain = {name: types.unliteral(argument) for name, argument in kws.items()}
        return super().get_call_template([types.unliteral(a) for a in args], plain)

    def __reduce__(self) -> str:
        """By name, as a plain function is, so that a user's loop can be pickled or cached."""
        return str(self.py_func.__qualname__)

    def __call__(self, *args: Any) -> Any:
        """Call from Python, to test or debug. Unlike a model's methods this may compile."""
        return self._from_python(*map(native, args))

    @cached_property
    def _from_python(self) -> Callable[..., Any]:
        return cast(Callable[..., Any], numba.njit(lambda *args: self(*args)))


def load_routine(function: Routine, args: tuple[Any, ...]) -> None:
    function.compile(args)


def native(value: Any) -> Any:
    """Numba can take an array of the other byte order for one of its own, and misread it."""
    if isinstance(value, np.ndarray) and not value.dtype.isnative:
        return value.astype(value.dtype.newbyteorder())
    return value


def routine(function: Function) -> Function:
    """Compile `function`, on first use, as a routine. In a State class it becomes a method."""
    return cast(Function, Routine(function))


def inline(function: Function) -> Function:
    """A routine that is always inlined: for the small ones inside a hot loop."""
    return cast(Function, Routine(function, forceinline=True))


def entry_point(function: Callable[..., Any], name: str = "") -> Routine:
    """A routine that Python calls through `.compile(argument_types)`, skipping all dispatch.

    Closures made from one definition need different names, for the cache and for the linker.
    """
    function.__qualname__ = name or function.__qualname__
    return Routine(function, entry=True)
