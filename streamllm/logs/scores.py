"""Errors over a stretch of a log, kept as sums so that memory does not grow with it."""

import numpy as np

from streamllm.compiled.protocol import Floats


class Moments:
    """The mean of rows and their scatter about it, merged a chunk at a time."""

    def __init__(self, width: int) -> None:
        self.count, self.mean, self.scatter = 0, np.zeros(width), np.zeros((width, width))

    def add(self, rows: Floats) -> None:
        mean = rows[0] + (rows - rows[0]).mean(axis=0)  # exact for a constant column
        centered, shift, count = rows - mean, mean - self.mean, self.count + len(rows)
        self.scatter += centered.T @ centered
        self.scatter += np.outer(shift, shift) * (self.count * len(rows) / count)
        self.mean = self.mean + shift * (len(rows) / count)
        self.count = count

    def linear_fit(self, n_inputs: int) -> tuple[Floats, Floats]:
        """The least-squares fit to rows [x, y], as (w, m): its residual is ([x, y] - m) @ w."""
        spread = np.sqrt(np.diag(self.scatter)[:n_inputs])
        scale = np.divide(1.0, spread, out=np.zeros(n_inputs), where=spread > 0)[:, None]
        xx, xy = self.scatter[:n_inputs, :n_inputs], self.scatter[:n_inputs, n_inputs:]
        slopes = scale * np.linalg.lstsq(scale * xx * scale.T, scale * xy, rcond=1e-12)[0]
        return np.vstack([-slopes, np.eye(xy.shape[1])]), self.mean

    def mean_square(self, weights: Floats, mean: Floats) -> Floats:
        """Of a linear fit's residuals on these rows."""
        spread = (weights * (self.scatter @ weights)).sum(axis=0) / self.count
        return np.maximum(spread, 0) + ((self.mean - mean) @ weights) ** 2


class Score:
    """The model's error per output, beside those of the last label and of a linear model."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        self.n_inputs, self.moments = n_inputs, Moments(n_inputs + n_outputs)
        self.model, self.last_label = np.zeros(n_outputs), np.zeros(n_outputs)

    def add(self, rows: Floats, predictions: Floats, last_labels: Floats) -> None:
        y = rows[:, self.n_inputs :]
        self.moments.add(rows)
        self.model += square_sum(y - predictions)
        self.last_label += square_sum(y - last_labels)

    def figures(self, linear_from: Moments) -> dict[str, list[float | None]]:
        """None stands for the nMSE of a constant output, and for anything of no rows."""
        with np.errstate(all="ignore"):
            count = np.float64(self.moments.count)
            variance = np.diag(self.moments.scatter)[self.n_inputs :] / count
            errors = {
                "": self.model / count,
                "last_label_": self.last_label / count,
                "linear_": self.moments.mean_square(*linear_from.linear_fit(self.n_inputs)),
            }
            figures: dict[str, Floats] = {}
            for who, mse in errors.items():
                figures |= {f"{who}rmse": np.sqrt(mse), f"{who}nmse": mse / variance}
        return {
            name: [float(value) if np.isfinite(value) else None for value in values]
            for name, values in figures.items()
        }


def square_sum(errors: Floats) -> Floats:
    return np.einsum("ij,ij->j", errors, errors)
