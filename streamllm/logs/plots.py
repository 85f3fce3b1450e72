"""Pictures of a replay and of a model. The file's suffix chooses the format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from streamllm.errors import SettingError
from streamllm.logs.replay import Result

MOST_OUTPUTS = 12


def check_format(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise SettingError(
            f"--plot {path}: the name must end in a format such as .png, .svg or .pdf"
        )


@contextmanager
def _figure(path: Path, title: str, n_outputs: int, n_right: int) -> Iterator[tuple[Any, Any]]:
    """An axis for each output on the left, and others on the right. Names are never markup."""
    check_format(path)
    shown = min(n_outputs, MOST_OUTPUTS)
    with rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}):
        figure = Figure(figsize=(13, max(6, 1.6 * shown)), layout="constrained")
        figure.suptitle(title + (f" (the first {shown} outputs)" if shown < n_outputs else ""))
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[3, 2])[0]
        yield (
            left.subplots(shown, sharex=True, squeeze=False)[:, 0],
            right.subplots(n_right, squeeze=False)[:, 0],
        )
        figure.savefig(path, dpi=110)


def _drawable(names: Sequence[str]) -> list[str]:
    return [name if name.isprintable() else ascii(name) for name in names]


def _band(axis: Any, at: Any, mean: Any, std: Any) -> None:
    if np.isfinite(std).any():
        axis.fill_between(at, mean - 2 * std, mean + 2 * std, alpha=0.25, lw=0, label="±2 std")


def plot_replay(result: Result, path: Path) -> None:
    """The last predictions with their error bars, the error over time, and the units."""
    report, names = result.report, _drawable(result.report["outputs"])
    y, predicted, std = map(np.array, zip(*result.trace.last, strict=True))
    last = np.arange(report["rows"] - len(y), report["rows"])
    rows, mse, units = map(np.array, zip(*result.trace.curve, strict=True))
    counts = np.diff(rows, prepend=0)
    stretch = (rows - 1) * 100 // rows[-1]
    sizes = np.bincount(stretch, counts)
    ends = np.cumsum(sizes)[sizes > 0]

    with _figure(path, report["log"], len(names), 2) as (axes, (errors, growth)):
        lines = []
        for j, axis in enumerate(axes):
            _band(axis, last, predicted[:, j], std[:, j])
            axis.plot(last, y[:, j], color="black", lw=0.8, label="label")
            axis.plot(last, predicted[:, j], lw=1, label="prediction")
            axis.set_title(names[j], loc="left")
            squares = np.bincount(stretch, counts * mse[:, j])
            lines += errors.plot(ends, np.sqrt(squares[sizes > 0] / sizes[sizes > 0]), lw=1)
        axes[0].legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
        axes[-1].set_xlabel("row")
        if mse.any():
            errors.set_yscale("log")
            errors.yaxis.set_major_formatter("{x:g}")
            errors.yaxis.set_minor_formatter("")
        errors.set(title="Error over time", xlabel="row", ylabel="RMSE, in each output's units")
        errors.legend(lines, names[: len(lines)])
        growth.step(rows, units, where="pre")
        growth.set(title="Units", xlabel="row", ylim=(0, units.max() * 1.1 + 1))


def plot_model(model: Any, path: Path, along: Sequence[int]) -> None:
    """The units over two inputs, and each output along the first, through a central unit.

    Where `along` has fewer than two, the first inputs in which the units differ make it up.
    """
    inputs = _drawable(model.input_names or [f"x[{i}]" for i in range(model.n_inputs)])
    outputs = _drawable(model.output_names or [f"y[{j}]" for j in range(model.n_outputs)])
    centers, radii = _landmarks(model)
    radii = np.where(np.isfinite(radii), radii, 0.0)  # along an input that has never moved
    varied = np.flatnonzero(np.ptp(centers, axis=0)).tolist()
    along = list(dict.fromkeys([*along, *varied, *range(model.n_inputs)]))[:2]
    spread = np.where(centers.std(axis=0) > 0, centers.std(axis=0), 1.0)
    middle = centers[np.square((centers - centers.mean(axis=0)) / spread).sum(axis=1).argmin()]
    a = along[0]
    low, high = (centers - radii)[:, a].min(), (centers + radii)[:, a].max()
    x = np.tile(middle, (400, 1))
    x[:, a] = np.linspace(low - (low == high), high + (low == high), len(x))
    y = model.apply(x)
    std = model.std(x) if hasattr(model, "std") else np.nan * y

    with _figure(path, type(model).__name__, len(outputs), 1) as (axes, (plane,)):
        for j, axis in enumerate(axes):
            _band(axis, x[:, a], y[:, j], std[:, j])
            axis.plot(x[:, a], y[:, j])
            axis.set_title(outputs[j], loc="left")
        axes[-1].set_xlabel(f"{inputs[a]}, with any other inputs held")
        if len(along) > 1:
            b = along[1]
            for center, radius in zip(centers[:, [a, b]], radii[:, [a, b]], strict=True):
                plane.add_patch(
                    Ellipse(center, *(2 * radius), fill=False, color="C0", lw=0.5, alpha=0.3)
                )
            plane.plot(centers[:, a], centers[:, b], "C1.", x[:, a], x[:, b], "k--", lw=0.8)
            plane.set(title="Units, and the slice", xlabel=inputs[a], ylabel=inputs[b])
        else:
            plane.errorbar(centers[:, a], model.apply(centers)[:, 0], xerr=radii[:, a], fmt=".")
            plane.set(title="Units", xlabel=inputs[a], ylabel=outputs[0])


def _landmarks(model: Any) -> tuple[Any, Any]:
    """The centers and widths of the units, else the basis vectors, else the unit cube."""
    if len(units := getattr(model, "units", ())):
        return np.array([u.center for u in units]), np.sqrt([u.variance for u in units])
    if len(basis := np.asarray(getattr(model, "basis_vectors", ()))):
        return basis, np.zeros(basis.shape)
    if (inner := getattr(model, "function", None)) is not None:
        centers, radii = _landmarks(inner)
        if (normalizer := getattr(model, "normalizer", None)) is None:
            return centers, radii
        inverse = normalizer.inverse_deviations
        scale = np.divide(1, inverse, out=np.zeros(len(inverse)), where=inverse != 0)
        return normalizer.means + centers * scale, radii * scale
    return np.zeros((1, model.n_inputs)), np.ones((1, model.n_inputs))
