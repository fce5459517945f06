"""Verdicts on a paper's claims.

Every claim says that a quantity lies in a band. It holds if the quantity's 99% t-interval is inside the
band, and does not hold if the interval is outside. For "a exceeds b" that is a t-test at p < 0.01.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from qdfast._base.checks import Floats

CONFIDENCE = 0.99
ABOUT = 1.5
"""A figure that a paper gives roughly holds within this factor."""

Verdict = Literal["holds", "does not hold", "too few runs to tell"]


@dataclass(frozen=True)
class Claim:
    claim: str
    paper: str
    ours: str
    test: str
    verdict: Verdict


class _Interval(NamedTuple):
    low: float
    high: float
    p: float

    def within(self, low: float, high: float) -> Verdict:
        if low < self.low and self.high < high:
            return "holds"
        return "does not hold" if self.high <= low or self.low >= high else "too few runs to tell"


def exceeds(claim: str, paper: str, larger: Floats, smaller: Floats, *, paired: bool = False) -> Claim:
    """`paired` is for two numbers from each run."""
    interval, name = (
        (_interval(larger - smaller), "Paired") if paired else (_interval(larger, smaller), "Welch's")
    )
    test = "needs two runs of each" if math.isnan(interval.p) else f"{name} t-test, p = {interval.p:.2g}"
    return Claim(claim, paper, spread(larger, smaller), test, interval.within(0, math.inf))


def between(claim: str, paper: str, values: Floats, low: float, high: float) -> Claim:
    interval = _interval(values)
    return Claim(
        claim, paper, spread(values), _describe("mean", *interval[:2], low, high), interval.within(low, high)
    )


def about(claim: str, paper: str, values: Floats, figure: float) -> Claim:
    return between(claim, paper, values, figure / ABOUT, figure * ABOUT)


def ratio(
    claim: str, paper: str, above: Floats, below: Floats, figure: float, factor: float = ABOUT
) -> Claim:
    """The ratio of geometric means is within `factor` of `figure`."""
    low, high, p = _interval(*(np.log(np.maximum(values, 1e-300)) for values in (above, below)))
    interval = _Interval(math.exp(min(low, 700)), math.exp(min(high, 700)), p)
    band = figure / factor, figure * factor
    ours = spread(above, below)
    return Claim(claim, paper, ours, _describe("ratio", *interval[:2], *band), interval.within(*band))


def untested(claim: str, paper: str, ours: str) -> Claim:
    return Claim(claim, paper, ours, "needs the paper preset", "too few runs to tell")


def spread(*samples: Floats) -> str:
    means = (
        short(each.mean()) + (f" ± {short(each.std(ddof=1))}" if len(each) > 1 else "") for each in samples
    )
    sizes = dict.fromkeys(str(len(each)) for each in samples)
    return f"{' against '.join(means)}; n={' and '.join(sizes)}"


def short(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def _describe(name: str, found_low: float, found_high: float, low: float, high: float) -> str:
    if math.isnan(found_low):
        return "needs two runs"
    band = f"above {short(low)}" if high == math.inf else f"{short(low)} to {short(high)}"
    return f"99% interval of the {name}: {short(found_low)} to {short(found_high)}; the claim needs {band}"


def _interval(first: Floats, second: Floats | None = None) -> _Interval:
    """Of the first mean, less the second if there is one."""
    samples = [first] if second is None else [first, second]
    if min(map(len, samples)) < 2:
        return _Interval(math.nan, math.nan, math.nan)
    if not any(np.ptp(sample) for sample in samples):
        exact = float(first[0] - (0 if second is None else second[0]))
        return _Interval(exact, exact, float(exact == 0))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about a constant sample
        result = (
            stats.ttest_1samp(first, 0) if second is None else stats.ttest_ind(first, second, equal_var=False)
        )
    low, high = result.confidence_interval(CONFIDENCE)
    return _Interval(float(low), float(high), float(result.pvalue))
