"""Trains on 4 ranks while they are killed and started again, one at a time. The others never restart.

python elastic.py [KILLS]
"""

import hashlib
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tutti

RANKS, FEATURES = 4, 100


def join(folder: Path) -> tutti.Team:
    while True:  # there may be no address yet, or that of a rank 0 that has just died
        try:
            return tutti.join((folder / "address").read_text(), timeout=10)
        except (FileNotFoundError, tutti.Error):
            time.sleep(0.05)


def train(folder: Path, is_first: bool) -> None:
    truth, random = np.linspace(-1, 1, FEATURES), np.random.default_rng()
    weights, port = np.zeros(FEATURES), tutti.Port("localhost")
    team, has_changed, newcomers, stop = tutti.alone() if is_first else join(folder), True, 0, 0
    while not stop:
        try:
            if newcomers:
                team, has_changed = team.grow(port, timeout=10), True
            if has_changed:
                if team.rank == 0:
                    (folder / "next").write_text(port.address)
                    (folder / "next").replace(folder / "address")
                team.bcast(weights)  # newcomers have none, and the last step may have ended on only some ranks
            inputs = random.normal(size=(32, FEATURES))
            gradient = inputs.T @ (inputs @ (weights - truth)) / len(inputs)
            news = [port.waiting, (folder / "stop").exists()] if team.rank == 0 else [0, 0]
            team.allreduce(message := np.append(gradient, news), op="avg")
            weights -= 0.1 * message[:-2]
            newcomers, stop = message[-2:]
            if has_changed:
                print(team.size, time.monotonic(), flush=True)
            has_changed = False
        except tutti.Error:
            team, has_changed, newcomers = team.shrink(), True, 0
    print("end", hashlib.sha256(weights).hexdigest()[:16], np.abs(weights - truth).max(), flush=True)


def supervise(folder: Path, kills: int) -> None:
    def start(role: str) -> subprocess.Popen[str]:
        return subprocess.Popen([sys.executable, __file__, str(folder), role], stdout=subprocess.PIPE, text=True)

    def next_report(worker: subprocess.Popen[str], first_word: object) -> list[str]:
        return next(words[1:] for words in map(str.split, worker.stdout or []) if words[:1] == [str(first_word)])

    workers = [start("first" if rank == 0 else "later") for rank in range(RANKS)]
    try:
        for victim in itertools.islice(itertools.cycle(range(RANKS)), kills):
            for worker in workers:
                next_report(worker, RANKS)
            killed_at = time.monotonic()
            workers[victim].kill()
            workers.pop(victim).wait()
            good_at = max(float(next_report(worker, RANKS - 1)[0]) for worker in workers)
            print(f"from a kill to the next good step: {good_at - killed_at:.3f} s")
            workers.insert(victim, start("later"))
        next_report(workers[0], RANKS)
        time.sleep(0.5)
        (folder / "stop").touch()
        for worker in workers:
            print("weights {}, largest error {}".format(*next_report(worker, "end")))
    finally:
        for worker in workers:
            worker.kill()


if __name__ == "__main__":
    if len(sys.argv) == 3:
        train(Path(sys.argv[1]), sys.argv[2] == "first")
    else:
        with tempfile.TemporaryDirectory() as name:
            supervise(Path(name), int(sys.argv[1]) if sys.argv[1:] else 8)
