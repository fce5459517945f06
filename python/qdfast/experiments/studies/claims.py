"""Verdicts on a paper's claims.

Every claim says that a quantity lies in a band. It holds if the quantity's 99% t-interval is inside the
band, and does not hold if the interval is outside. For "a exceeds b" that is a t-test at p < 0.01.

Samples are `paired` if their entries belong together one by one, as two numbers from one run do.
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
_ROUNDING = 1e-12
"""Values that differ by a smaller share of their size count as equal."""

Verdict = Literal["holds", "does not hold", "too few runs to tell"]


@dataclass(frozen=True)
class Claim:
    claim: str
    paper: str
    ours: str
    test: str
    verdict: Verdict


class _Interval(NamedTuple):
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    obstacle: str | None = None
    """Why no test could be made."""

    def within(self, low: float, high: float) -> Verdict:
        if low < self.low and self.high < high:
            return "holds"
        return "does not hold" if self.high <= low or self.low >= high else "too few runs to tell"


def exceeds(claim: str, paper: str, larger: Floats, smaller: Floats, *, paired: bool = False) -> Claim:
    interval = _interval(larger, smaller, paired=paired)
    name = "Paired" if paired else "Welch's"
    test = interval.obstacle or f"{name} t-test, p = {interval.p:.2g}"
    return Claim(claim, paper, spread(larger, smaller), test, interval.within(0, math.inf))


def between(claim: str, paper: str, values: Floats, low: float, high: float) -> Claim:
    interval = _interval(values)
    return Claim(
        claim, paper, spread(values), _describe("mean", interval, low, high), interval.within(low, high)
    )


def about(claim: str, paper: str, values: Floats, figure: float) -> Claim:
    return between(claim, paper, values, figure / ABOUT, figure * ABOUT)


def ratio(
    claim: str,
    paper: str,
    above: Floats,
    below: Floats,
    figure: float,
    factor: float = ABOUT,
    *,
    paired: bool = False,
) -> Claim:
    """The ratio of geometric means is within `factor` of `figure`."""
    logs = _interval(*(np.log(np.maximum(values, 1e-300)) for values in (above, below)), paired=paired)
    interval = logs._replace(low=math.exp(min(logs.low, 700)), high=math.exp(min(logs.high, 700)))
    band = figure / factor, figure * factor
    test = _describe("paired ratio" if paired else "ratio", interval, *band)
    return Claim(claim, paper, spread(above, below), test, interval.within(*band))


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


def _describe(name: str, found: _Interval, low: float, high: float) -> str:
    band = f"above {short(low)}" if high == math.inf else f"{short(low)} to {short(high)}"
    ends = f"{short(found.low)} to {short(found.high)}"
    return found.obstacle or f"99% interval of the {name}: {ends}; the claim needs {band}"


def _interval(*samples: Floats, paired: bool = False) -> _Interval:
    """Of the first sample's mean, less the second's if there is one."""
    if min(map(len, samples)) < 2:
        return _Interval(obstacle="needs two runs of each" if samples[1:] else "needs two runs")
    size = np.abs(np.concatenate(samples)).max()
    if not np.isfinite(size):
        return _Interval(obstacle="needs finite values")
    if paired:
        samples = (np.subtract(*samples),)
    # A t-test divides by the spread, so without any it would be certain of whatever it is shown.
    if all(np.ptp(sample) <= _ROUNDING * size for sample in samples):
        return _Interval(obstacle=f"needs {'differences' if paired else 'runs'} that vary")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about one constant sample
        result = stats.ttest_ind(*samples, equal_var=False) if samples[1:] else stats.ttest_1samp(*samples, 0)
    low, high = result.confidence_interval(CONFIDENCE)
    return _Interval(float(low), float(high), float(result.pvalue))
