"""A routine as one of Python's built-in functions, called by the "fast call" convention.

Numba's own wrapper has Python pack the arguments in a tuple, and then unpacks it. This one reads
them where the interpreter left them, on its stack.
"""

import ctypes
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import NativeValue

METH_FASTCALL = 0x80


class MethodDefinition(ctypes.Structure):
    """`PyMethodDef`, which is part of Python's stable binary interface."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(MethodDefinition), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def unboxed(python: Any, kind: Any, thing: Any) -> NativeValue:
    """As Numba converts an argument, but an integer in one call of Python's instead of four."""
    if kind != types.int64:
        return python.to_native_value(kind, thing)
    builder, value = python.builder, python.long_as_longlong(thing)
    failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
    with cgutils.if_unlikely(builder, builder.icmp_signed("==", value, value.type(-1))):
        builder.store(python.c_api_error(), failed)
    return NativeValue(value, is_error=builder.load(failed))


def wrapper_module(context: Any, description: Any) -> ir.Module:
    """`PyObject *wrapper(PyObject *self, PyObject **arguments, Py_ssize_t count)`"""
    module, kinds = context.create_module("wrapper"), description.argtypes
    thing = cgutils.voidptr_t
    signature = ir.FunctionType(thing, [thing, thing.as_pointer(), cgutils.intp_t])
    wrapper = ir.Function(module, signature, description.llvm_cpython_wrapper_name)
    builder, (_, given, count) = ir.IRBuilder(wrapper.append_basic_block()), wrapper.args
    python = context.get_python_api(builder)

    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", count, count.type(len(kinds)))):
        message = f"{description.qualname} takes {len(kinds)} arguments"
        python.err_set_string("PyExc_TypeError", message)
        builder.ret(thing(None))
    arguments = []
    for index, kind in enumerate(kinds):
        native = unboxed(python, kind, builder.load(cgutils.gep(builder, given, index)))
        with cgutils.if_unlikely(builder, native.is_error):
            builder.ret(thing(None))
        arguments.append(native.value)
    callee = context.declare_function(module, description)
    status, result = context.call_conv.call_function(
        builder, callee, description.restype, kinds, arguments
    )
    with cgutils.if_unlikely(builder, status.is_error):  # only where bounds are checked
        context.call_conv.raise_error(builder, python, status)
        builder.ret(thing(None))
    builder.ret(python.from_native_value(description.restype, result))
    return module


def builtin(library: Any, description: Any) -> Callable[..., Any]:
    """The Python function for a library that holds a `wrapper_module`."""
    address = library.get_pointer_to_function(description.llvm_cpython_wrapper_name)
    definition = MethodDefinition(description.qualname.encode(), address, METH_FASTCALL)
    # As the function's `self`, the definition lives as long as the function does.
    return cast(Callable[..., Any], new_function(definition, definition, None))
