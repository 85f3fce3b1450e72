"""How compiled code sees a State: a pointer to a header of 64-bit words.

A number takes one word, a nested State the address of its header, and an array its address followed
by its shape. Routines reach all three, and the State's methods, as attributes. The first
three words are no fields, so no copy or snapshot holds them.
"""

import itertools
import pkgutil
import uuid
from functools import cached_property
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.imputils import lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from streamllm.compiled.runtime.cache import VERSION, covers, digest
from streamllm.compiled.runtime.routine import Routine
from streamllm.compiled.runtime.views import make_view

WORD = ir.IntType(64)
N_RESERVED = 3
TYPE_TAG, SEQUENCE, REQUEST = range(0, 8 * N_RESERVED, 8)  # in bytes. See compiled/seqlock.py.


class StateType(types.Type):
    """One State class with one type for each of its fields."""

    def __init__(self, owner: type, fields: dict[str, Any]) -> None:
        self.owner, self.fields = owner, fields
        sizes = [1 + getattr(kind, "ndim", 0) for kind in fields.values()]
        *starts, self.n_words = itertools.accumulate(sizes, initial=N_RESERVED)
        self.offsets = dict(zip(fields, starts, strict=True))
        self.owner_name = f"{owner.__module__}.{owner.__qualname__}"
        ours = covers(self.owner_name)
        self.cacheable = ours and all(getattr(f, "cacheable", True) for f in fields.values())
        # VERSION in the name also outdates a user's own cached loop when our routines change.
        identity = (owner.__module__, VERSION) if ours else (id(owner), PROCESS)
        layout = [(name, str(kind)) for name, kind in fields.items()]
        super().__init__(f"{owner.__name__}_{digest(identity, layout)}")

    @cached_property
    def owner(self) -> type:
        return pkgutil.resolve_name(self.owner_name)

    def __getstate__(self) -> dict[str, Any]:
        """Without our class, which may be gone when a later version opens a user's cached loop."""
        return {k: v for k, v in vars(self).items() if k != "owner" or not covers(self.owner_name)}


PROCESS = uuid.uuid4()


@register_model(StateType)
class StateModel(models.StructModel):
    def __init__(self, dmm: Any, kind: StateType) -> None:
        keeper = types.MemInfoPointer(types.voidptr)
        super().__init__(dmm, kind, [("keeper", keeper), ("address", types.int64)])


def make_state(context: Any, builder: Any, kind: StateType, address: Any) -> Any:
    state = cgutils.create_struct_proxy(kind)(context, builder)
    state.address = address
    return state


@unbox(StateType)
def unbox_state(kind: StateType, source: Any, c: Any) -> NativeValue:
    """A user's code may store the state, as a jitclass does, so there it keeps Python's alive."""
    slot = cgutils.pointer_add(c.builder, source, object.__basicsize__, source.type.as_pointer())
    address = c.builder.load(slot)  # State.address
    state = make_state(c.context, c.builder, kind, c.pyapi.long_as_longlong(address))
    if c.context.enable_nrt:
        state.keeper = c.pyapi.nrt_meminfo_new_from_pyobject(source, source)
    return NativeValue(state._getvalue())


def word(builder: Any, state: Any, offset: int, element: Any = WORD) -> Any:
    header = builder.inttoptr(builder.extract_value(state, 1), element.as_pointer())
    return builder.gep(header, [WORD(offset)], inbounds=True)


def fixed_word(builder: Any, state: Any, offset: int) -> Any:
    """Addresses and shapes never change. Told so, LLVM reads them once, outside the loops."""
    value = builder.load(word(builder, state, offset))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(StateType)
def read_field(context: Any, builder: Any, kind: StateType, state: Any, name: str) -> Any:
    field, offset = kind.fields[name], kind.offsets[name]
    if isinstance(field, types.Number):
        return builder.load(word(builder, state, offset, context.get_value_type(field)))
    address = fixed_word(builder, state, offset)
    if isinstance(field, StateType):
        return make_state(context, builder, field, address)._getvalue()
    shape = [fixed_word(builder, state, offset + 1 + axis) for axis in range(field.ndim)]
    return make_view(context, builder, field, builder.inttoptr(address, cgutils.voidptr_t), shape)


@lower_setattr_generic(StateType)
def write_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, given = signature.args
    if not isinstance(kind.fields[name], types.Number):
        raise TypeError(f"{name} of {kind.owner.__name__} cannot be replaced: write into it")
    value = context.cast(builder, args[1], given, kind.fields[name])
    builder.store(value, word(builder, args[0], kind.offsets[name], value.type))


METHODS: dict[Routine, type] = {}


def register_method(method: Routine) -> None:
    """Make `state.method(...)` a direct call of `method(state, ...)`."""
    function = types.Dispatcher(method)

    class Call(AbstractTemplate):
        key = method

        def generic(self, args: Any, kws: Any) -> Any:
            return function.get_call_type(self.context, (self.this, *args), kws).as_method()

    @lower_builtin(method, StateType, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if config.BOUNDSCHECK:
            return context.get_function(function, signature)(builder, args)
        # Nothing else raises in a routine. Without a path for errors, Numba can drop the
        # reference counting around `X[t]` in a user's loop.
        callee = method.overloads[signature.args]
        context.add_linking_libs([callee.library])
        return context.call_internal_no_propagate(builder, callee.fndesc, signature, args)[1]

    METHODS[method] = Call


@infer_getattr
class StateAttributes(AttributeTemplate):
    key = StateType

    def generic_resolve(self, kind: StateType, name: str) -> Any:
        method = getattr(kind.owner, name, None)
        if isinstance(method, Routine):
            return types.BoundFunction(METHODS[method], kind)
        return kind.fields.get(name)
