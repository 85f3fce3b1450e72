"""Flags that compiled code can combine with `|`, which Numba's view of an IntFlag cannot."""

from enum import EnumType, IntFlag

from numba.core import types
from numba.extending import typeof_impl


class FlagsType(EnumType):
    pass


class Flags(IntFlag, metaclass=FlagsType):
    pass


typeof_impl.register(FlagsType)(lambda kind, _: types.IntEnumClass(kind, types.int64))
typeof_impl.register(Flags)(lambda member, _: types.IntEnumMember(type(member), types.int64))
