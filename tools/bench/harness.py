"""What the benchmarks share: the peers and how to start them, interleaved rounds, medians, tables and saved samples."""
import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

HERE = Path(__file__).resolve().parent
CPUS = len(os.sched_getaffinity(0))
MPI_NAMES = {"reduce_scatter": "reduce_scatter_block", "reduce_scatterv": "reduce_scatter"}
OFFLOAD = ["--mca", "coll_ucc_enable", "1", "--mca", "coll_ucc_priority", "100"]
ENOUGH_BATCHES = 5
SCRATCH = tempfile.TemporaryDirectory()
Key = TypeVar("Key")
Value = TypeVar("Value")


class Cell(NamedTuple):
    name: str
    size: int
    distance: str = ""  # near or far, where the two ranks' cores were sometimes one and sometimes the other


class Launch(NamedTuple):
    command: Sequence[object]
    env: dict[str, str]


class Batch(NamedTuple):
    """A line of harness/timing.h."""
    name: str
    size: int
    value: float
    line_before: float
    line_after: float


Samples = dict[Cell, dict[str, list[float]]]
Times = dict[Cell, dict[str, float]]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def existing_file(text: str | Path) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text).resolve()


def build_folder(text: str) -> Path:
    return existing_file(Path(text) / "bin/count_instructions").parents[1]


def block_sizes(text: str) -> str:
    if not all(size.isdecimal() and 4 <= int(size) <= 1 << 30 for size in text.split(",")):
        raise argparse.ArgumentTypeError("it takes numbers from 4 to 2^30, with commas between them")
    return text


def parser_of(description: str | None, rounds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=positive, default=rounds)
    return parser


def usual_bytes(ranks: int) -> str:
    return "8,256,4096,65536," + ("262144" if ranks > 4 else "1048576,16777216")


def parse_latency_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """For the scripts that run mpi/latency.c."""
    parser.add_argument("--ranks", type=positive, default=2)
    parser.add_argument("--tcp", action="store_true", help="no shared memory: TCP over loopback")
    parser.add_argument("--peers", help="a subset of ucc,ompi,ompi-ucx,mpich,intel")
    parser.add_argument("--collectives", default="all",
                        help="names, or all (the nine plain ones), uneven (v collectives), overlap (non-blocking), "
                             "further (scans, alltoallw, neighbours, MAXLOC, a user's operation)")
    parser.add_argument("--bytes", type=block_sizes,
                        help="block sizes; by default 8 B to 16 MiB, or to 256 KiB past 4 ranks")
    args = parser.parse_args()
    args.bytes = args.bytes or usual_bytes(args.ranks)
    return args


@cache
def peer(name: str) -> Path:
    """Its prefix, once it is installed."""
    return Path(subprocess.check_output([HERE.parent / "dev/peers", name], text=True).strip()) / name


@cache
def compile_for(mpi: str, *sources: str) -> Path:
    """`mpi` is a peer, or the compiler of another MPI."""
    program = Path(SCRATCH.name) / f"{Path(sources[0]).stem}-{mpi}"
    compiler = [mpi] if mpi.startswith("mpicc") else [
        "cc", f"-I{peer(mpi)}/include", f"-L{peer(mpi)}/lib", "-Wl,--allow-shlib-undefined"]
    subprocess.run([*compiler, "-O3", "-march=native", *(HERE / name for name in sources), "-lmpi", "-o", program],
                   check=True)
    return program


def on_mpi(name: str, sources: Sequence[str], ranks: int = 2, tcp: bool = False, preload: Path | None = None) -> Launch:
    """One of mpi_names() on this host. A library preloaded into "ucc" replaces UCC in the stock Open MPI."""
    mpi = {"mpich": "mpich", "intel": "impi"}.get(name, "ompi")
    prefix = peer(mpi)
    env = {"UCX_NET_DEVICES": "lo", "LD_LIBRARY_PATH": f"{prefix}/lib"} | ({"UCX_TLS": "tcp,self"} if tcp else {})
    if mpi == "ompi":
        flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none" if ranks > CPUS else "core",
                 "--mca", "btl_tcp_if_include", "lo", "--mca", "btl", "self,tcp" if tcp else "self,sm"]
        flags += {"ompi": [], "ucc": OFFLOAD + (["-x", "UCC_TLS=ucp,self"] if tcp else []),
                  "ompi-ucx": "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any".split()}[name]
        flags += ["-x", f"LD_PRELOAD={preload}"] if preload else []
        return Launch([prefix / "bin/mpirun", "-n", ranks, *flags, compile_for("ompi", *sources)], env)
    flags = ["-genv", "LD_PRELOAD", str(preload)] if preload else []
    if mpi == "mpich":
        flags += ["-bind-to", "core"]
        env |= {"MPIR_CVAR_NOLOCAL": "1"} if tcp else {}
    else:
        env |= {"I_MPI_ROOT": str(prefix), "I_MPI_FABRICS": "shm", "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    return Launch([prefix / "bin/mpiexec", "-n", ranks, *flags, compile_for("mpich", *sources)], env)


def mpi_names(ranks: int = 2, tcp: bool = False, wanted: str | None = None) -> list[str]:
    # MPICH and Intel MPI spin without yielding, and would take minutes on too few cores.
    names = ["ucc", "ompi", "ompi-ucx"] + ([] if ranks > CPUS else ["mpich"] if tcp else ["mpich", "intel"])
    if wanted and set(wanted.split(",")) - set(names):
        sys.exit(f"the peers of this run are {','.join(names)}")
    return wanted.split(",") if wanted else names


def in_open_mpi(library: Path, args: argparse.Namespace) -> Launch:
    """Open MPI quietly runs its own collectives when our library refuses, so one run proves that it does not."""
    if library.name == "libtutti_mpi.so":
        launch = on_mpi("ompi", ["mpi/latency.c"], args.ranks, args.tcp, library)
        launch.env.update({"UCC_TLS": "ucp,self"} if args.tcp else {})
        require_empty_report(launch, args.collectives)
        return launch
    launch = on_mpi("ucc", ["mpi/latency.c"], args.ranks, args.tcp, library)
    # mpirun drops and garbles lines when so many come, so the ranks write them to a file.
    log, (*mpirun, program) = Path(SCRATCH.name) / "offload.log", launch.command
    log.write_text("")
    script = f'"$0" "$@" 2>> "{log}" || {{ tail -c 4000 "{log}" >&2; exit 1; }}'
    done = run(Launch([*mpirun, "sh", "-c", script, program], launch.env), args.collectives, args.bytes,
               OMPI_MCA_coll_ucc_verbose="3")
    done.stderr = log.read_text()
    require_offload(done, {batch.name for batch in batches_of(done)}, library)
    return launch


def require_empty_report(launch: Launch, collectives: str) -> None:
    report = run(launch, collectives, 8, TUTTI_MPI_REPORT="y").stderr
    if "tutti_mpi: 0 calls went to the MPI" not in report:
        sys.exit(f"{report[-2000:]}\nnot every collective ran in our library under {launch.command[0]}")


def require_offload(done: subprocess.CompletedProcess[str], collectives: Iterable[str], library: object) -> None:
    offloaded = {line.strip().replace(" ", "_") for line in set(re.findall(r"running ucc (.*)", done.stderr))}
    if {MPI_NAMES.get(name, name) for name in collectives} - offloaded or "running fallback" in done.stderr:
        sys.exit(f"{done.stderr[-2000:]}\nnot every collective ran in {library}")


def preloading(build: Path) -> dict[str, dict[str, str]]:
    """Environments that put UCC or Tutti into a program, both on the UCX that UCC was built for."""
    libraries = {"ucc": peer("ompi") / "lib/libucc.so.1", "ours": next(build.glob("lib*/**/libucc.so.1"))}
    return {name: {"UCX_NET_DEVICES": "lo", "LD_LIBRARY_PATH": f"{peer('ompi')}/lib", "LD_PRELOAD": str(library)}
            for name, library in libraries.items()}


def run(launch: Launch, *arguments: object, **settings: str) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in (*launch.command, *arguments)]
    done = subprocess.run(words, env=os.environ | launch.env | settings, capture_output=True, text=True, timeout=600)
    if done.returncode:
        print(f"{done.stdout}{done.stderr[-4000:]}\n{' '.join(words)} ended with {done.returncode}", file=sys.stderr)
        sys.exit(done.returncode)
    return done


def batches_of(done: subprocess.CompletedProcess[str]) -> list[Batch]:
    rows = re.findall(r"^(\S+) (\d+) (-?[\d.]+) (\d+) (\d+)$", done.stdout, re.MULTILINE)
    if not rows:
        sys.exit(f"{' '.join(done.args)} measured nothing")
    return [Batch(name, int(size), *map(float, rest)) for name, size, *rest in rows]


def interleave(contenders: Mapping[Key, Callable[[], Iterable[Value]]], rounds: int) -> dict[Key, list[Value]]:
    """They take turns, so that a slow minute of the machine meets them all."""
    results: dict[Key, list[Value]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name] += contender()
    return results


def sample(launches: Mapping[str, Launch], rounds: int, *arguments: object, two_ranks: bool = True) -> Samples:
    def once(launch: Launch) -> list[Batch]:
        line = Path(SCRATCH.name) / "line"
        line.write_bytes(bytes(64))
        return batches_of(run(launch, *arguments, **({"LINE_FILE": str(line)} if two_ranks and CPUS > 1 else {})))

    return by_distance(interleave({name: partial(once, launch) for name, launch in launches.items()}, rounds))


def by_distance(batches: Mapping[str, list[Batch]]) -> Samples:
    """Drops a batch during which the cores moved, and a cell that some library met too seldom."""
    lines = sorted(batch.line_before for own in batches.values() for batch in own)
    low, high = lines[len(lines) // 20], lines[-1 - len(lines) // 20]
    border = (low * high) ** 0.5 if high > 2.5 * low else 0
    samples: Samples = defaultdict(lambda: defaultdict(list))
    runners = defaultdict(set)
    for library, own in batches.items():
        for name, size, value, *around in own:
            runners[name, size].add(library)
            before, after = ("" if not border else "far" if line > border else "near" for line in around)
            if before == after:
                samples[Cell(name, size, before)][library].append(value)
    kept = {cell: dict(row) for cell, row in sorted(samples.items(), key=lambda item: item[0].distance)
            if not border or all(len(row[library]) >= ENOUGH_BATCHES for library in runners[cell[:2]])}
    if high:
        print(f"a cache line takes {low:.0f} to {high:.0f} ns" + (f"; far is over {border:.0f}" if border else ""))
    if missing := [f"{name} {size}" for name, size in runners.keys() - {cell[:2] for cell in kept}]:
        print(f"too few steady batches, so give more rounds: {', '.join(sorted(missing))}")
    if not kept:
        sys.exit(1)
    return kept


def medians(samples: Samples) -> Times:
    return {cell: {name: statistics.median(values) for name, values in row.items()} for cell, row in samples.items()}


def save(path: Path, about: Mapping[str, object], samples: Samples) -> None:
    rows = ",\n".join(json.dumps([cell.name, cell.size, row, cell.distance]) for cell, row in samples.items())
    path.write_text(f'{{"about": {json.dumps(about)},\n"microseconds": [\n{rows}\n]}}\n')


def load(path: Path) -> tuple[dict[str, str], Samples]:
    saved = json.loads(path.read_text())
    return saved["about"], {Cell(name, size, *distance): row for name, size, row, *distance in saved["microseconds"]}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[f"{word:.2f}" if isinstance(word, float) else str(word) for word in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ", flush=True)


def print_times(times: Times, names: Sequence[str], ratios: Mapping[str, Mapping[Cell, float]]) -> None:
    """Each cell with its ratios, and then their means and the worst."""
    print_table(["microseconds", "", "", *names, *ratios],
                ([*cell, *(row.get(name, "") for name in names), *(each[cell] for each in ratios.values())]
                 for cell, row in times.items()))
    for title, each in ratios.items():
        for distance in sorted({cell.distance for cell in each}):
            cells = [cell for cell in each if cell.distance == distance]
            worst = min(cells, key=each.__getitem__)
            mean, heading = statistics.geometric_mean(each[cell] for cell in cells), f"{title} {distance}".strip()
            print(f"{heading}: geomean {mean:.2f} of {len(cells)} cells, "
                  f"worst {each[worst]:.2f} ({worst.name} {worst.size})")


def ratios(times: Times, others: Sequence[str], subject: str) -> dict[Cell, float]:
    """The best of the others over the subject: above 1, the subject is faster."""
    return {cell: min(row[name] for name in others) / row[subject] for cell, row in times.items()}


def verdict(text: str, met: bool) -> str:
    return f"{text}: {'met' if met else 'MISSED'}"
