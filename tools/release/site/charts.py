"""Where the points of a chart go. The scale is logarithmic, so equal ratios look equal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_LEAST_SPAN = math.log(1.25)
"""So that noise does not fill a chart."""
_LEAST_SECONDS = 1e-15


@dataclass(frozen=True)
class Chart:
    """Both coordinates run from 0 to 100, from the top left."""

    points: list[tuple[float, float]]
    top: float
    bottom: float

    @property
    def line(self) -> str:
        """A lone point is repeated, since a line needs two."""
        return " ".join(f"{x},{y}" for x, y in (*self.points, self.points[-1]))


def chart(times: Sequence[tuple[str, float]]) -> Chart:
    logs = [math.log(max(seconds, _LEAST_SECONDS)) for _, seconds in times]
    middle = (min(logs) + max(logs)) / 2
    span = max(max(logs) - min(logs), _LEAST_SPAN)
    across = 100 / max(1, len(logs) - 1)
    points = [(round(index * across, 1), round(50 - 100 * (log - middle) / span, 1)) for index, log in enumerate(logs)]
    return Chart(points, math.exp(middle + span / 2), math.exp(middle - span / 2))


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds / 60:,.1f} min"
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
    size, unit = next((each for each in units if seconds >= each[0] * 0.9995), (1e-9, "ns"))
    return f"{seconds / size:.3g} {unit}"
