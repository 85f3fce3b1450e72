"""Flags that compiled code can combine with `|`, which Numba's view of an IntFlag cannot."""

from enum import EnumType, IntFlag

from numba.core import types
from numba.extending import models, register_model, typeof_impl


class FlagsType(EnumType):
    pass


class Flags(IntFlag, metaclass=FlagsType):
    pass


class FlagsClass(types.IntEnumClass):
    """To compiled code, each member is a plain integer."""

    member_type = types.int64


register_model(FlagsClass)(models.OpaqueModel)
typeof_impl.register(FlagsType)(lambda kind, _: FlagsClass(kind, types.int64))
typeof_impl.register(Flags)(lambda member, _: types.int64)
