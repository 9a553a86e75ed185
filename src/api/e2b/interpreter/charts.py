"""Reads the data back out of a matplotlib figure, in the shapes of the SDK's chart types."""
import math
import re
import sys
from typing import Any, Optional

Chart = dict[str, Any]
Point = tuple[float, float]

UNIT = re.compile(r"\s\(([^)]*)\)|\[([^]]*)\]")
# Where the third quartile is in the outline of a plain and of a notched box, by its length.
THIRD_QUARTILE_CORNER = {5: 2, 6: 2, 11: 5, 12: 5}


def describe_figure(figure: Any) -> Optional[Chart]:
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if len(charts) <= 1:
        return charts[0] if charts else None
    title = figure._suptitle.get_text() if figure._suptitle else None
    return {"type": "superchart", "title": title, "elements": charts}


def describe_axes(axes: Any) -> Chart:
    chart = None
    if axes.name == "rectilinear" and not axes.images:
        chart = pie(axes) or bars(axes) or boxes(axes) or lines(axes) or scatter(axes)
    title = axes.get_title() or axes.get_title("left") or axes.get_title("right") or None
    return {"title": title, **(chart or {"type": "unknown", "elements": []})}


def all_are(artists: Any, class_name: str) -> bool:
    return len(artists) > 0 and all(type(artist).__name__ == class_name for artist in artists)


def series_name(artist: Any, kind: str, index: int) -> str:
    """matplotlib's stand-ins for a missing label begin with an underscore."""
    label = artist.get_label()
    return str(label) if label and not label.startswith("_") else f"{kind} {index}"


def axis_labels(x_axis: Any, y_axis: Any) -> Chart:
    fields = {}
    for name, axis in ("x", x_axis), ("y", y_axis):
        label = axis.get_label_text()
        unit = UNIT.search(label)
        fields[f"{name}_label"] = label or None
        fields[f"{name}_unit"] = (unit[1] or unit[2]) if unit else None
    return fields


def category_and_value_axes(axes: Any, upright: bool) -> tuple[Any, Any]:
    """The SDK's x is the axis of categories, whichever way the chart is drawn."""
    return (axes.xaxis, axes.yaxis) if upright else (axes.yaxis, axes.xaxis)


class Scale:
    """Turns coordinates on an axis back into the dates or categories that were plotted."""

    def __init__(self, axis: Any) -> None:
        self._axis = axis
        converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
        self._converter = type(converter).__name__
        self._categories = {index: name
                            for name, index in getattr(axis.units, "_mapping", {}).items()}
        self.name: str = axis.get_scale()
        if self._categories:
            self.name = "categorical"
        elif "Date" in self._converter or self._converter == "PeriodConverter":
            self.name = "datetime"

    def value(self, coordinate: float) -> Any:
        if self.name != "datetime" or not math.isfinite(coordinate):
            return self._categories.get(coordinate, coordinate)
        if self._converter == "PeriodConverter":
            period = sys.modules["pandas"].Period(ordinal=int(coordinate), freq=self._axis.freq)
            return period.to_timestamp().tz_localize("UTC").isoformat()
        return sys.modules["matplotlib.dates"].num2date(coordinate).isoformat()

    def ticks(self) -> list[Any]:
        places = list(self._axis.get_majorticklocs())
        return [self.value(place) for place in places] if self.name == "datetime" else places

    def tick_labels(self) -> list[str]:
        labels = self._axis.get_major_formatter().format_ticks(self._axis.get_majorticklocs())
        return [str(label) for label in labels]

    def labels_at(self, coordinates: list[float]) -> list[str]:
        """The names of the nearest ticks if ticks stand for categories, or else the values."""
        locator = type(self._axis.get_major_locator()).__name__
        ticks = list(zip(map(float, self._axis.get_majorticklocs()), self.tick_labels()))
        if ticks and locator in ("FixedLocator", "StrCategoryLocator"):
            return [min(ticks, key=lambda tick: abs(tick[0] - at))[1] for at in coordinates]
        values = map(self.value, coordinates)
        return [value if isinstance(value, str) else f"{value:.10g}" for value in values]


def point_chart(kind: str, axes: Any, series: list[tuple[str, list[Point]]]) -> Chart:
    chart: Chart = {"type": kind, **axis_labels(axes.xaxis, axes.yaxis)}
    x_scale, y_scale = Scale(axes.xaxis), Scale(axes.yaxis)
    for name, scale in ("x", x_scale), ("y", y_scale):
        chart[f"{name}_scale"] = scale.name
        chart[f"{name}_ticks"] = scale.ticks()
        chart[f"{name}_tick_labels"] = scale.tick_labels()
    chart["elements"] = [
        {"label": label, "points": [(x_scale.value(x), y_scale.value(y)) for x, y in points]}
        for label, points in series]
    return chart


def data_lines(axes: Any) -> list[Any]:
    """Leaves out rules such as axhline, and the empty lines that seaborn makes for a legend."""
    return [line for line in axes.lines
            if len(line.get_xydata()) and line.get_transform() == axes.transData]


def lines(axes: Any) -> Optional[Chart]:
    if not data_lines(axes) or axes.patches or axes.collections:
        return None
    return point_chart("line", axes, [
        (series_name(line, "Line", index), line.get_xydata().tolist())
        for index, line in enumerate(data_lines(axes))])


def scatter(axes: Any) -> Optional[Chart]:
    if not all_are(axes.collections, "PathCollection") or axes.patches or data_lines(axes):
        return None
    return point_chart("scatter", axes, [
        (series_name(dots, "Group", index),
         [point for point in dots.get_offsets().tolist() if None not in point])
        for index, dots in enumerate(axes.collections)])


def pie(axes: Any) -> Optional[Chart]:
    wedges = [patch for patch in axes.patches if type(patch).__name__ != "Shadow"]
    if not all_are(wedges, "Wedge"):
        return None
    # matplotlib works the angles out in single precision.
    return {"type": "pie", "elements": [
        {"label": wedge.get_label(), "angle": round(float(abs(wedge.theta2 - wedge.theta1)), 4),
         "radius": wedge.r} for wedge in wedges]}


def bars(axes: Any) -> Optional[Chart]:
    groups = [group for group in axes.containers if type(group).__name__ == "BarContainer"]
    if not groups:
        return None
    upright = groups[0].orientation != "horizontal"
    category_axis, value_axis = category_and_value_axes(axes, upright)
    elements = []
    for index, group in enumerate(groups):
        centres = [bar.get_x() + bar.get_width() / 2 if upright
                   else bar.get_y() + bar.get_height() / 2 for bar in group]
        elements += [{"label": label, "group": series_name(group, "Group", index), "value": value}
                     for label, value in zip(Scale(category_axis).labels_at(centres),
                                             group.datavalues)]
    return {"type": "bar", **axis_labels(category_axis, value_axis), "elements": elements}


def boxes(axes: Any) -> Optional[Chart]:
    """matplotlib keeps no record of a box plot, so it is recognised by its strokes."""
    strokes: list[Any] = []
    markers: list[Any] = []
    for line in axes.lines:
        (markers if line.get_linestyle() == "None" else strokes).append(line.get_xydata())
    shapes = [patch.get_path().vertices for patch in axes.patches
              if type(patch).__name__ == "PathPatch"]
    outlines = [shape for shape in shapes + strokes
                if len(shape) in THIRD_QUARTILE_CORNER and (shape[0] == shape[-1]).all()]
    if not outlines:
        return None
    upright = outlines[0][0][1] == outlines[0][1][1]

    def stand_up(shapes: list[Any]) -> list[list[Point]]:
        return [(shape if upright else shape[:, ::-1]).tolist() for shape in shapes]

    category_axis, value_axis = category_and_value_axes(axes, upright)
    segments = stand_up([stroke for stroke in strokes if len(stroke) == 2])
    elements = [box(outline, segments, stand_up(markers), Scale(category_axis))
                for outline in stand_up(outlines)]
    if None in elements:
        return None
    return {"type": "box_and_whisker", **axis_labels(category_axis, value_axis),
            "elements": elements}


def box(outline: list[Point], segments: list[list[Point]], markers: list[list[Point]],
        categories: Scale) -> Optional[Chart]:
    centre = (outline[0][0] + outline[1][0]) / 2

    def is_central(x: float) -> bool:
        return math.isclose(x, centre, abs_tol=1e-9)

    own = [(start, end) for start, end in segments if is_central((start[0] + end[0]) / 2)]
    whiskers = [end[1] for start, end in own if start[0] == end[0]]
    levels = [start[1] for start, end in own if start[0] != end[0]]
    if len(whiskers) != 2 or not levels:
        return None
    low, high = whiskers
    own_markers = [dots for dots in markers if dots and is_central(dots[0][0])]
    fliers = own_markers[-1] if own_markers else []  # after the mean
    return {
        "label": categories.labels_at([centre])[0],
        "min": low,
        "first_quartile": outline[0][1],
        "median": levels[2 if levels[:2] == whiskers and len(levels) > 2 else 0],  # after the caps
        "third_quartile": outline[THIRD_QUARTILE_CORNER[len(outline)]][1],
        "max": high,
        "outliers": [y for _, y in fliers if not low <= y <= high],
    }
