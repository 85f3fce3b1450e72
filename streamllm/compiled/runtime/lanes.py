"""`Lanes`: eight float64 that a routine treats as one number, so eight units are worked at once.

`+ - * /`, `abs` and the comparisons work lane by lane, also with a scalar on either side, and
`v[i]` reads one lane. A product written directly inside a sum, as in `total += a * b`, is one fused
multiply-add. The width is the same on every processor, and so is the order of every sum.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 8
Lanes: TypeAlias = Any  # exists only inside routines
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
INDICES = ir.VectorType(ir.IntType(32), WIDTH)


class LanesType(types.Type):
    pass


class MaskType(types.Type):
    """The result of a comparison: one truth value a lane."""


LANES, MASK = LanesType("lanes"), MaskType("mask")
for _kind, _llvm in ((LanesType, VECTOR), (MaskType, ir.VectorType(ir.IntType(1), WIDTH))):
    register_model(_kind)(lambda dmm, kind, llvm=_llvm: models.PrimitiveModel(dmm, kind, llvm))


def widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """`value` as a vector: a scalar goes into every lane."""
    if kind in (LANES, MASK):
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(VECTOR(ir.Undefined), scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, INDICES([0] * WIDTH))


def lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """The lowering of an operation that `emit(builder, *vectors)` writes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(widen(context, builder, value, kind) for value, kind in pairs))

    return lower


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(VECTOR, [VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, vectors)


def add(builder: Any, a: Any, b: Any, subtract: bool = False) -> Any:
    """Fusing here, by the shape of the source, gives the same bits wherever code is inlined."""
    sign = builder.fneg if subtract else lambda value: value
    if getattr(b, "opname", None) == "fmul":
        return call_llvm(builder, "fmuladd", sign(b.operands[0]), b.operands[1], a)
    if getattr(a, "opname", None) == "fmul":
        return call_llvm(builder, "fmuladd", *a.operands, sign(b))
    return builder.fadd(a, sign(b))


def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def define(names: str, forms: list[Any], result: Any, lower: Callable[..., Any]) -> None:
    """Give the `operator` functions in `names` a meaning for each form of arguments."""

    def generic(self: Any, args: Any, kws: Any) -> Any:
        for form in forms:
            if len(form) == len(args) and all(map(isinstance, args, form)):
                return result(*map(types.unliteral, args))
        return None

    for name in names.split():
        function = abs if name == "abs" else getattr(operator, name)
        infer_global(function)(type("LanesOperator", (AbstractTemplate,), {"generic": generic}))
        for form in forms:
            lower_builtin(function, *form)(lower)


def comparison(symbol: str) -> Callable[..., Any]:
    return lanewise(lambda builder, a, b: builder.fcmp_ordered(symbol, a, b))


def extract(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_element(*args)


ONE = [(LanesType,)]
TWO = [(LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)]
define("add iadd", TWO, LANES, lanewise(add))
define("sub isub", TWO, LANES, lanewise(lambda builder, a, b: add(builder, a, b, subtract=True)))
define("mul imul", TWO, LANES, lanewise(ir.IRBuilder.fmul))
define("truediv itruediv", TWO, LANES, lanewise(ir.IRBuilder.fdiv))
define("neg", ONE, LANES, lanewise(ir.IRBuilder.fneg))
define("abs", ONE, LANES, lanewise(lambda builder, a: call_llvm(builder, "fabs", a)))
define("getitem", [(LanesType, types.Integer)], types.float64, extract)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    define(_name, TWO, MASK, comparison(_symbol))


def fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Combine a vector's halves until one lane is left."""

    def emit(builder: Any, vector: Any) -> Any:
        while (size := vector.type.count // 2) >= 1:
            half = ir.VectorType(ir.IntType(32), size)
            low = builder.shuffle_vector(vector, vector, half([*range(size)]))
            high = builder.shuffle_vector(vector, vector, half([*range(size, 2 * size)]))
            vector = combine(builder, low, high)
        return builder.extract_element(vector, cgutils.int32_t(0))

    return lanewise(emit)


@intrinsic
def broadcast(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    return LANES(value), lanewise(lambda builder, vector: vector)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `mask` holds, else `b`."""
    return LANES(MASK, a, b), lanewise(ir.IRBuilder.select)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """Lane by lane; `b` where either is NaN."""
    return LANES(a, b), lanewise(smaller)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """Lane by lane; `b` where either is NaN."""
    return LANES(a, b), lanewise(larger)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return LANES(a), lanewise(lambda builder, vector: call_llvm(builder, "sqrt", vector))


@intrinsic
def less_product(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a - b c for three floats, fused as it is for Lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, "llvm.fmuladd.f64")
        return builder.call(fused, [builder.fneg(args[1]), args[2], args[0]])

    return types.float64(*[types.float64] * 3), lower


@intrinsic
def shift_into_exponent(typing: Any, a: Any) -> Any:
    """The float whose exponent field is the low bits of `a`'s significand."""

    def emit(builder: Any, vector: Any) -> Any:
        bits = builder.bitcast(vector, ir.VectorType(ir.IntType(64), WIDTH))
        return builder.bitcast(builder.shl(bits, bits.type([52] * WIDTH)), VECTOR)

    return LANES(LANES), lanewise(emit)


@intrinsic
def total(typing: Any, a: Any) -> Any:
    """The sum of the lanes."""
    return types.float64(LANES), fold(ir.IRBuilder.fadd)


@intrinsic
def totals(typing: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> Any:
    """The `total` of each argument in a lane of its own, with half the instructions."""

    def emit(builder: Any, *vectors: Any) -> Any:
        def halve(first: Any, second: Any, size: int) -> Any:
            """Add lanes that are `size` apart. The sums of the two take turns, `size` at a time."""
            low = [i - size + WIDTH if i & size else i for i in range(WIDTH)]
            halves = (INDICES(low), INDICES([i + size for i in low]))
            return builder.fadd(*(builder.shuffle_vector(first, second, half) for half in halves))

        while size := len(vectors) // 2:
            vectors = tuple(halve(vectors[i], vectors[i + size], size) for i in range(size))
        return vectors[0]

    return LANES(*[LANES] * WIDTH), lanewise(emit)


@intrinsic
def least(typing: Any, a: Any) -> Any:
    """The smallest lane."""
    return types.float64(LANES), fold(smaller)


@intrinsic
def greatest(typing: Any, a: Any) -> Any:
    """The largest lane."""
    return types.float64(LANES), fold(larger)


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    """Whether a comparison holds in at least one lane."""

    def emit(builder: Any, truths: Any) -> Any:
        return cgutils.is_not_null(builder, builder.bitcast(truths, ir.IntType(WIDTH)))

    return types.boolean(MASK), lanewise(emit)
