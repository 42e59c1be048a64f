"""One saved run of the comparison, and what follows from it."""
from dataclasses import dataclass
from pathlib import Path

import harness

Cell = tuple[str, int]
LIBRARIES = {"ours": "Tutti", "ucc": "UCC", "ompi": "Open MPI", "ompi-ucx": "Open MPI on UCX", "mpich": "MPICH",
             "intel": "Intel MPI"}


def size_text(size: int) -> str:
    for unit, name in ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")):
        if size >= unit and size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size:,} B"


def cell_text(cell: Cell) -> str:
    return f"{cell[0]} {size_text(cell[1])}" if cell[1] else cell[0]


@dataclass
class Run:
    """The cells of one distance between the cores."""
    distance: str
    about: dict[str, str]
    times: dict[Cell, dict[str, float]]
    limits: dict[Cell, float]

    @classmethod
    def load(cls, path: Path) -> list["Run"]:
        about, samples = harness.load(path)
        runs: dict[str, Run] = {}
        for (name, size, distance), row in harness.medians(samples).items():
            run = runs.setdefault(distance, cls(distance, about, {}, {}))
            if "limits" in row:
                run.limits[name, size] = row["limits"]
            else:
                run.times[name, size] = row
        return [run for run in runs.values() if run.times]

    def title(self) -> str:
        return self.about["title"] + (f", {self.distance} cores" if self.distance else "")

    def limited_sizes(self) -> list[int]:
        """Those whose limit is known: the cores may never have been at this distance while it was measured."""
        return sorted({size for _, size in self.times if ("line", 64) in self.limits
                       and (not size or {("across", size), ("within", size)} <= self.limits.keys())})

    def libraries(self) -> list[str]:
        return [name for name in LIBRARIES if name in next(iter(self.times.values()))]

    def ratio(self, cell: Cell) -> float:
        """The best peer's time over ours."""
        row = self.times[cell]
        return min(time for name, time in row.items() if name != "ours") / row["ours"]

    def limit(self, size: int) -> float:
        """The time that one core needs to fetch one block from the other."""
        return max(self.limits["line", 64], self.limits.get(("across", size), 0))
