"""The methods of a sensitivity analysis, and the table of indices that each gives."""

from __future__ import annotations

import warnings
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from dgsim.studies import extra

if TYPE_CHECKING:
    from dgsim.studies.ranges import Ranges

_RESAMPLES = 400


class Method:
    """A sample is a few points. `seed_sets` numbers their seeds, so that those with one number share them."""

    columns: ClassVar[tuple[str, ...]]
    seed_sets: list[int]

    def __init__(self, ranges: Ranges, seed: int) -> None:
        self.names, self._seed = ranges.names, seed + 1  # SALib takes 0 for no seed

    def sample(self, samples: int) -> np.ndarray:
        """Shares, by sample, point and parameter."""
        raise NotImplementedError

    def analyze(self, shares: np.ndarray, values: np.ndarray) -> Any:
        raise NotImplementedError

    def _problem(self) -> dict[str, Any]:
        return {"num_vars": len(self.names), "names": self.names, "bounds": [[0.0, 1.0]] * len(self.names)}


class Sobol(Method):
    """A sample is a point A, then A with each parameter in turn taken from a point B, and then B.

    Chance is treated as one more input, which is never taken from B. So it is not credited to any parameter alone.
    """

    columns = ("S1", "S1_conf", "ST", "ST_conf")

    def __init__(self, ranges: Ranges, seed: int) -> None:
        super().__init__(ranges, seed)
        self.seed_sets = [0] * (len(ranges) + 1) + [1]

    def sample(self, samples: int) -> np.ndarray:
        from SALib.sample import sobol

        ample = 1 << (samples - 1).bit_length()  # SciPy warns of any other number, though a part serves as well
        shares = sobol.sample(self._problem(), ample, calc_second_order=False, seed=self._seed)
        return shares.reshape(ample, -1, len(self.names))[:samples]

    def analyze(self, shares: np.ndarray, values: np.ndarray) -> Any:
        from SALib.analyze import sobol

        return sobol.analyze(self._problem(), values.ravel(), False, _RESAMPLES, seed=self._seed)


class Morris(Method):
    """A sample is a path on a grid, which changes one parameter at each step and keeps its seeds."""

    columns = ("mu_star", "mu_star_conf", "sigma")

    def __init__(self, ranges: Ranges, seed: int) -> None:
        super().__init__(ranges, seed)
        self.seed_sets = [0] * (len(ranges) + 1)
        choices = max([4, *(len(axis.middles) for axis in ranges.axes if not axis.is_ordered)])
        self._levels = choices + choices % 2  # so that every choice is tried

    def sample(self, samples: int) -> np.ndarray:
        from SALib.sample import morris

        shares = morris.sample(self._problem(), samples, self._levels, seed=self._seed)
        return shares.reshape(samples, -1, len(self.names)).clip(0, 1)

    def analyze(self, shares: np.ndarray, values: np.ndarray) -> Any:
        from SALib.analyze import morris

        points = shares.reshape(-1, len(self.names))
        return morris.analyze(
            self._problem(), points, values.ravel(), _RESAMPLES, num_levels=self._levels, seed=self._seed
        )


METHODS: dict[str, type[Method]] = {"sobol": Sobol, "morris": Morris}


class _Plots(pd.plotting.PlotAccessor):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """With no arguments, a matplotlib figure of the bars with their intervals. Otherwise as any DataFrame's."""
        if arguments or options:
            return super().__call__(*arguments, **options)
        extra.require("matplotlib", "A picture")
        from dgsim.studies.pictures import indices_picture

        return indices_picture(self._parent, self._parent._title)


class Indices(pd.DataFrame):
    """A DataFrame that can draw itself. Whatever is made from it is a plain one."""

    _metadata: ClassVar[list[str]] = ["runs", "_title"]
    runs: pd.DataFrame
    _title: str

    @classmethod
    def of(cls, method: Method, shares: np.ndarray, values: np.ndarray, runs: pd.DataFrame, title: str) -> Indices:
        if len(values) > 1 and np.ptp(values):
            found = method.analyze(shares, values)
        else:
            found = dict.fromkeys(method.columns, np.nan)
            warnings.warn(
                "The indices are NaN, as the metric has no variation to explain. Widen the ranges, or study another."
                if len(values) > 1
                else "The indices are NaN, as too few samples are left.",
                stacklevel=4,
            )
        columns = {name: np.asarray(found[name], float) for name in method.columns}
        indices = cls(columns, pd.Index(method.names, name="parameter"))
        indices.runs, indices._title = runs, title
        return indices

    @property
    def plot(self) -> _Plots:
        return _Plots(self)

    def _repr_html_(self) -> str:
        lack = extra.lack("matplotlib", "A picture")
        return f"{super()._repr_html_() or ''}{escape(lack) if lack else self.plot()._repr_html_()}"
