"""Shared by the tests that drive whole programs. cmake/PythonTests.cmake sets their environment."""
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
BIN, LIB = Path(os.environ["TEST_BIN"]), Path(os.environ["TEST_LIB"])
TUTTI_RUN = BIN / "tutti_run"
SKIPPED = 77

# For Open MPI 4 and 5 alike: more ranks than cores, and as any user.
MPIRUN_OPTIONS = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
# After a death, Open MPI 5.0 may wait for ever in the fence of MPI_Finalize, with or without Tutti. This leaves it out.
ULFM_OPTIONS = ["--with-ft", "ulfm", "--mca", "async_mpi_finalize", "1"]


def run(*command, env=None, status=0, timeout=100, text="", cwd=None):
    """Runs a command on the input `text`. It must exit with `status` unless that is None."""
    words = [str(word) for word in command]
    environment = os.environ | {"UCX_NET_DEVICES": "lo"} | {name: str(value) for name, value in (env or {}).items()}
    with subprocess.Popen(words, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          stdin=subprocess.PIPE, cwd=cwd) as process:
        try:
            out, err = process.communicate(text, timeout)
        except subprocess.TimeoutExpired:
            process.terminate()  # a launcher then ends its ranks
            out, err = process.communicate(timeout=10)
            raise AssertionError(f"{' '.join(words)} timed out\n{out[-4000:]}{err[-4000:]}") from None
    if status is not None and process.returncode != status:
        raise AssertionError(f"{' '.join(words)} exited with {process.returncode}\n{out[-4000:]}{err[-4000:]}")
    return subprocess.CompletedProcess(words, process.returncode, out, err)


def peer(name):
    """The prefix of a conda-forge peer."""
    if not shutil.which("micromamba") and os.environ.get("CI") != "true":
        raise unittest.SkipTest("there is no micromamba")
    return Path(run(SOURCE / "tools/dev/peers", name, timeout=900).stdout.strip()) / name


def system_mpirun():
    mpirun = shutil.which("mpirun.openmpi")
    if not mpirun:
        raise unittest.SkipTest("the system has no Open MPI")
    return mpirun


def scratch_folder(case):
    """A folder outside the checkout that lasts as long as a test class."""
    folder = tempfile.TemporaryDirectory()
    case.addClassCleanup(folder.cleanup)
    return Path(folder.name)


def main():
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(SKIPPED if len(result.skipped) >= result.testsRun else 0)
