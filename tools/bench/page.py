"""Writes a run as Markdown."""
import math
from statistics import geometric_mean

from results import LIBRARIES, Cell, Run, cell_text, size_text


def figure(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in [header, ["---"] + ["--:"] * (len(header) - 1), *rows]]


def ratio_text(run: Run, cell: Cell) -> str:
    """Rounded down, so that no loss reads as 1.00."""
    return f"{math.floor(100 * run.ratio(cell) + 1e-9) / 100:.2f}"


def distance(run: Run, size: int) -> float:
    return geometric_mean(row["ours"] / run.limit(size) for (_, each), row in run.times.items() if each == size)


def summary(run: Run) -> list[str]:
    lost = sorted((cell for cell in run.times if run.ratio(cell) < 1), key=run.ratio)
    worst = min(run.times, key=run.ratio)
    each_peer = ", ".join(f"{geometric_mean(row[name] / row['ours'] for row in run.times.values()):.2f} x "
                          + LIBRARIES[name] for name in run.libraries() if name != "ours")
    ends = [size for size in run.limited_sizes() if size]
    limits = [f"- One cache line takes {1000 * run.limits['line', 64]:.0f} ns from core to core. A call takes "
              f"{figure(distance(run, ends[0]))} x the limit at {size_text(ends[0])}, and "
              f"{figure(distance(run, ends[-1]))} x at {size_text(ends[-1])}."] if ends else []
    return [
        f"- Tutti is **{geometric_mean(map(run.ratio, run.times)):.2f} x** as fast as the best peer of each cell "
        f"(geometric mean of {len(run.times)} cells). Against each peer alone: {each_peer}.",
        f"- It loses {len(lost)} of them: {', '.join(f'{cell_text(cell)} ({ratio_text(run, cell)})' for cell in lost)}."
        if lost else f"- It loses no cell. The closest is {cell_text(worst)} ({ratio_text(run, worst)}).",
        *limits,
        f"- Median of {run.about['rounds']} interleaved rounds on {run.about['machine']}.",
    ]


def times_table(run: Run) -> list[str]:
    rows = [[cell_text(cell), *(figure(row[name]) for name in run.libraries()),
             figure(row["ours"] / run.limit(cell[1])) if cell[1] in run.limited_sizes() else "",
             ratio_text(run, cell) if run.ratio(cell) >= 1 else f"**{ratio_text(run, cell)} (lost)**"]
            for cell, row in run.times.items()]
    return table(["µs", *(LIBRARIES[name] for name in run.libraries()), "Tutti / limit", "best peer / Tutti"], rows)


def limits_table(run: Run) -> list[str]:
    # A copy of a few lines is over before the clock can tell.
    rows = [[size_text(size), figure(run.limit(size)),
             *(figure(size / run.limits[copy, size] / 1000) if size >= 4096 else "" for copy in ("across", "within")),
             figure(distance(run, size))] for size in run.limited_sizes() if size]
    return table(["block", "limit, µs", "copy across cores, GB/s", "copy within a core, GB/s", "Tutti / limit"], rows)


def section(run: Run, picture: str) -> list[str]:
    return [f"# {run.title()}", "", *summary(run), "", f"![{run.title()}: time against size]({picture})", "",
            *times_table(run), "", *limits_table(run), ""]
