"""One saved run of the comparison, and what follows from it."""
import json
import statistics
from dataclasses import dataclass
from pathlib import Path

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


def save(path: Path, about: dict[str, object], samples: dict[Cell, dict[str, list[float]]]) -> None:
    rows = ",\n".join(json.dumps([*cell, row]) for cell, row in samples.items())
    path.write_text(f'{{"about": {json.dumps(about)},\n"microseconds": [\n{rows}\n]}}\n')


@dataclass
class Run:
    about: dict[str, str]
    times: dict[Cell, dict[str, float]]
    limits: dict[Cell, float]

    @classmethod
    def load(cls, path: Path) -> "Run":
        saved = json.loads(path.read_text())
        run = cls(saved["about"], {}, {})
        for name, size, row in saved["microseconds"]:
            medians = {library: statistics.median(samples) for library, samples in row.items()}
            if "limits" in row:
                run.limits[name, size] = medians["limits"]
            else:
                run.times[name, size] = medians
        return run

    def libraries(self) -> list[str]:
        return [name for name in LIBRARIES if name in next(iter(self.times.values()))]

    def ratio(self, cell: Cell) -> float:
        """The best peer's time over ours."""
        row = self.times[cell]
        return min(time for name, time in row.items() if name != "ours") / row["ours"]

    def limit(self, size: int) -> float:
        """The time that one core needs to fetch one block from the other."""
        return max(self.limits["line", 64], self.limits.get(("across", size), 0))
