"""Draws a run as SVG. The background is clear and all colours are mid-tones, to suit light and dark pages."""
import math
from collections.abc import Callable
from html import escape

from results import LIBRARIES, Run, size_text

GREY = "#78818c"
COLOURS = {"ours": "#e8431f", "ucc": "#3aa03a", "ompi": "#2f86e0", "ompi-ucx": "#14a8a8", "mpich": "#b068d8",
           "intel": "#bf9000", "limit": GREY}
COLUMNS, PANEL_WIDTH, PANEL_HEIGHT, HEADER = 3, 310, 250, 62
LEFT, RIGHT, TOP, BOTTOM = 56, 286, 28, 216
Point = tuple[float, float]


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def path(points: list[Point], style: str) -> str:
    return f'<path d="M{"L".join(f"{x:.1f} {y:.1f}" for x, y in points)}" fill="none" {style}/>'


def grid_line(start: Point, end: Point) -> str:
    return path([start, end], f'stroke="{GREY}" stroke-opacity=".28"')


def curve(name: str, points: list[Point]) -> str:
    dashes = ' stroke-dasharray="4 3"' if name == "limit" else ""
    return path(points, f'stroke="{COLOURS[name]}" stroke-width="{2.8 if name == "ours" else 1.3}"{dashes}')


def log_scale(least: float, most: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * math.log(value / least) / math.log(most / least)


def panel(run: Run, collective: str) -> list[str]:
    sizes = sorted(size for name, size in run.times if name == collective)
    series = {"limit": [run.limit(size) for size in sizes]} if set(sizes) <= set(run.limited_sizes()) else {}
    series |= {name: [run.times[collective, size][name] for size in sizes] for name in reversed(run.libraries())}
    low = math.floor(math.log10(min(map(min, series.values()))))
    high = math.floor(math.log10(max(map(max, series.values())))) + 1
    y_of = log_scale(10.0**low, 10.0**high, BOTTOM, TOP)
    parts = [text((LEFT + RIGHT) / 2, TOP - 9, collective, style='font-size="14" font-weight="bold"')]
    for power in range(low, high + 1):
        y, (unit, shift) = y_of(10.0**power), ("µs", 0) if power < 3 else ("ms", 3)
        parts += [grid_line((LEFT, y), (RIGHT, y)), text(LEFT - 5, y + 4, f"{10.0**(power - shift):g} {unit}", "end")]
    if len(sizes) == 1:
        return parts + [curve(name, [(LEFT, y_of(time)), (RIGHT, y_of(time))]) for name, [time] in series.items()] + [
            text((LEFT + RIGHT) / 2, BOTTOM + 16, size_text(sizes[0]))]
    xs = list(map(log_scale(sizes[0], sizes[-1], LEFT, RIGHT), sizes))
    labelled = -math.inf
    for x, size in zip(xs, sizes, strict=True):
        parts.append(grid_line((x, TOP), (x, BOTTOM)))
        if x - labelled >= 42:
            parts.append(text(x, BOTTOM + 16, size_text(size)))
            labelled = x
    return parts + [curve(name, list(zip(xs, map(y_of, times), strict=True))) for name, times in series.items()]


def legend(run: Run) -> list[str]:
    parts, x = [], 12
    for name in [*run.libraries(), "limit"]:
        label = LIBRARIES.get(name, "one block, core to core")
        parts += [curve(name, [(x, 44), (x + 24, 44)]), text(x + 29, 48, label, "start", 'font-size="13"')]
        x += 52 + 7 * len(label)
    return parts


def draw(run: Run) -> str:
    collectives = list(dict.fromkeys(name for name, _ in run.times))
    width, height = COLUMNS * PANEL_WIDTH, HEADER + math.ceil(len(collectives) / COLUMNS) * PANEL_HEIGHT
    title = f"{run.title()}: time of a call against the size of a block. Lower is faster."
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="{GREY}">',
             f"<title>{escape(title)}</title>", text(12, 22, title, "start", 'font-size="15" font-weight="bold"'),
             *legend(run)]
    for index, collective in enumerate(collectives):
        row, column = divmod(index, COLUMNS)
        parts += [f'<g transform="translate({column * PANEL_WIDTH} {HEADER + row * PANEL_HEIGHT})">',
                  *panel(run, collective), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
