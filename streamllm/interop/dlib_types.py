"""dlib's C++ types: how they are spelled, and what their files hold."""

import re
import reprlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from streamllm.functions import kernels
from streamllm.functions.decision import DecisionFunction
from streamllm.functions.distance import DistanceFunction
from streamllm.functions.multiclass import MulticlassLinearDecisionFunction
from streamllm.functions.normalized import NormalizedFunction, VectorNormalizer
from streamllm.functions.probabilistic import ProbabilisticDecisionFunction, ProbabilisticFunction
from streamllm.functions.projection import ProjectionFunction
from streamllm.interop.dlib_encoding import DIGITS, DlibError


class Layout(NamedTuple):
    """Our class, and its attributes in the file's order, each with the way that it is stored."""

    kind: Any
    parts: dict[str, str]


def layout(kind: type, **parts: str) -> Layout:
    return Layout(kind, parts)


MULTICLASS, NORMALIZER = "multiclass_linear_decision_function", "vector_normalizer"
EXPANSION = {"kernel": "inner", "basis_vectors": "samples"}
SIGMOID = {"alpha": "real", "beta": "real", "function": "inner"}
FUNCTIONS = {
    "decision_function": layout(DecisionFunction, alpha="vector", b="real", **EXPANSION),
    "distance_function": layout(DistanceFunction, alpha="vector", squared_norm="real", **EXPANSION),
    "projection_function": layout(ProjectionFunction, weights="matrix", **EXPANSION),
    "probabilistic_decision_function": layout(ProbabilisticDecisionFunction, **SIGMOID),
    "probabilistic_function": layout(ProbabilisticFunction, **SIGMOID),
    "normalized_function": layout(NormalizedFunction, normalizer=NORMALIZER, function="inner"),
    MULTICLASS: layout(
        MulticlassLinearDecisionFunction, weights="matrix", b="vector", labels="labels"
    ),
    NORMALIZER: layout(VectorNormalizer, means="vector", inverse_deviations="vector", pca="unused"),
}
KERNELS = {
    "linear_kernel": layout(kernels.Linear),
    "radial_basis_kernel": layout(kernels.RadialBasis, gamma="real"),
    "polynomial_kernel": layout(kernels.Polynomial, gamma="real", coef="real", degree="real"),
    "sigmoid_kernel": layout(kernels.Sigmoid, gamma="real", coef="real"),
    "histogram_intersection_kernel": layout(kernels.HistogramIntersection),
    "offset_kernel": layout(kernels.Offset, offset="real", kernel="inner"),
}
LAYOUTS = FUNCTIONS | KERNELS
# What may stand in each template's brackets, unless that is a sample type.
ARGUMENTS = {name: tuple(KERNELS) for name in (*FUNCTIONS, "offset_kernel") if name != NORMALIZER}
ARGUMENTS |= dict.fromkeys(("probabilistic_function", "normalized_function"), tuple(FUNCTIONS))
ARGUMENTS[MULTICLASS] = ("linear_kernel", "sparse_linear_kernel")

INTEGERS = {"short": 16, "int": 32, "long": 64, "long long": 64}
RANGES = {name: range(-(2 ** (n - 1)), 2 ** (n - 1)) for name, n in INTEGERS.items()}
RANGES |= {f"unsigned {name}": range(2**n) for name, n in INTEGERS.items()}
RANGES |= {"unsigned": RANGES["unsigned int"], "size_t": RANGES["unsigned long"]}
RANGES |= {f"int{n}_t": RANGES[name] for name, n in INTEGERS.items()}
RANGES |= {f"uint{n}_t": range(2**n) for n in INTEGERS.values()}
LABELS = (*DIGITS, "string", *RANGES)
LONGEST = 1000  # characters of a type


@dataclass(frozen=True)
class CppType:
    """Templates that each hold the next, outermost first. None stands for what was not spelled."""

    names: tuple[str, ...]
    scalar: str | None = None
    label: str | None = None

    @classmethod
    def parse(cls, spelling: str) -> Self:
        if not isinstance(spelling, str) or len(spelling) > LONGEST:
            raise DlibError(f"the type is {reprlib.repr(spelling)}, but must be a C++ type's name")
        text = " ".join(re.sub(r"(::)?\b(dlib|std)::", "", spelling).split())
        names, label, allowed = [], None, tuple(FUNCTIONS)
        while allowed:
            name, arguments = split_template(text)
            if name not in allowed:
                raise DlibError(
                    f"the type has {name!r} where it must have one of {', '.join(allowed)}; "
                    "for example, decision_function<radial_basis_kernel>"
                )
            names.append(name)
            allowed, (text, *others) = ARGUMENTS.get(name, ()), arguments
            if name == MULTICLASS and others and others[0] in LABELS:
                label = others.pop(0)
            if name == "normalized_function" and others:
                others = others[split_template(others[0])[0] == NORMALIZER :]
            if others:
                raise DlibError(
                    f"{name} with {others[0]!r} is not supported: a normalizer must be a "
                    f"{NORMALIZER}, and labels double, float, string or integers"
                )
        scalar = re.search(r"\b(long double|double|float)\b", text)
        if scalar and scalar[0] not in DIGITS:
            raise DlibError(f"samples of {scalar[0]} are not supported, only of double or float")
        return cls(tuple(names), scalar and scalar[0], label)

    @property
    def inner(self) -> Self:
        if self.names[0] == "probabilistic_decision_function":
            return replace(self, names=("decision_function", *self.names[1:]))
        return replace(self, names=self.names[1:])

    def __str__(self) -> str:
        scalar = self.scalar or "double"
        sparse = self.names[-1].startswith("sparse")
        text = f"std::map<unsigned long, {scalar}>" if sparse else f"matrix<{scalar}, 0, 1>"
        for name in reversed(self.names):
            label = f", {self.label}" if name == MULTICLASS and self.label else ""
            text = f"{name}<{text}{label.replace('string', 'std::string')}>"
        return text


def split_template(text: str) -> tuple[str, list[str]]:
    """The name, and what stands between the commas in its brackets."""
    name, bracket, rest = text.partition("<")
    arguments, depth = [""], len(bracket)
    for character in rest:
        if not depth:
            depth = -1
            break
        depth += (character == "<") - (character == ">")
        if character == "," and depth == 1:
            arguments.append("")
        elif depth:
            arguments[-1] += character
    if depth:
        raise DlibError(f"the brackets of the type {text!r} do not match")
    return name.strip(), [argument.strip() for argument in arguments]


def names_of(thing: Any) -> tuple[str, ...]:
    """The templates of the C++ type that holds the same as one of our objects."""
    name = next((n for n, entry in LAYOUTS.items() if isinstance(thing, entry.kind)), None)
    if name is None:
        raise DlibError(f"dlib has no counterpart of {thing!r}, so its files cannot hold one")
    if name == MULTICLASS:
        return name, "linear_kernel"
    if name == "probabilistic_decision_function":
        return name, *names_of(thing.function.kernel)
    inner = (getattr(thing, part) for part, form in LAYOUTS[name].parts.items() if form == "inner")
    return name, *(name for part in inner for name in names_of(part))
