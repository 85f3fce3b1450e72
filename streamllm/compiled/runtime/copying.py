"""Comparing and copying States of any layout, by code that is made from their type."""

from collections.abc import Iterator
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from streamllm.compiled.runtime.state_type import WORD, StateType, make_state, read_field, word


@intrinsic
def header_of(typing: Any, state: Any) -> Any:
    """What Python knows as `state.address`."""
    return types.int64(state), lambda _, builder, __, args: builder.extract_value(args[0], 1)


@intrinsic
def state_at(typing: Any, like: Any, address: Any) -> Any:
    """The state at an address, which the caller vouches has the type of `like`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return make_state(context, builder, like, args[1])._getvalue()

    return like(like, types.int64), lower


def leaves(
    context: Any, builder: Any, kind: StateType, pair: list[Any], fixed: bool = False
) -> Iterator[tuple[Any, list[Any], bool]]:
    """For each number and array of two states: its type, where both have it, and if it is fixed."""
    for name, field in kind.fields.items():
        is_fixed = fixed or name in getattr(kind.owner, "fixed", ())
        if isinstance(field, types.Number):
            yield field, [word(builder, state, kind.offsets[name]) for state in pair], is_fixed
            continue
        parts = [read_field(context, builder, kind, state, name) for state in pair]
        if isinstance(field, StateType):
            yield from leaves(context, builder, field, parts, is_fixed)
        else:
            yield field, [context.make_array(field)(context, builder, a) for a in parts], is_fixed


@intrinsic
def same_sizes(typing: Any, state: Any, other: Any) -> Any:
    """Whether two states of one type have the same shapes and `fixed` numbers."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ours, theirs, same = [], [], cgutils.true_bit
        for field, (a, b), is_fixed in leaves(context, builder, state, args):
            if isinstance(field, types.Array):
                ours += cgutils.unpack_tuple(builder, a.shape)
                theirs += cgutils.unpack_tuple(builder, b.shape)
            elif is_fixed:
                ours.append(builder.load(a))
                theirs.append(builder.load(b))
        for a, b in zip(ours, theirs, strict=True):
            same = builder.and_(same, builder.icmp_signed("==", a, b))
        return same

    return types.boolean(state, state), lower


@intrinsic
def copy_fields(typing: Any, state: Any, other: Any) -> Any:
    """Copy every value of `state` into `other`, which has the same type and the `same_sizes`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for field, (source, target), _ in leaves(context, builder, state, args):
            if isinstance(field, types.Array):
                size = WORD(context.get_abi_sizeof(context.get_data_type(field.dtype)))
                cgutils.raw_memcpy(builder, target.data, source.data, source.nitems, size)
            else:
                builder.store(builder.load(source), target)

    return types.void(state, state), lower
