"""Builds the library and the extensions with CMake: that of tutti, and the backend for a PyTorch that is installed."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import SetupError

SOURCE = Path(__file__).resolve().parent
OLDEST_TORCH = (2, 9)
# Importing torch would take seconds, and would load an earlier build of this package.
FIND_TORCH = """
import importlib.util, json, os, runpy
folder = os.path.dirname(importlib.util.find_spec("torch").origin)
facts = runpy.run_path(folder + "/version.py")
print(json.dumps([folder, facts["__version__"], facts["cuda"] is not None]))
"""


@dataclass
class Torch:
    folder: str
    version: str
    has_cuda: bool

    def cmake_settings(self) -> dict[str, object]:
        if tuple(int(part) for part in self.version.split(".")[:2]) < OLDEST_TORCH:
            raise SetupError(f"tutti needs PyTorch {'.'.join(map(str, OLDEST_TORCH))} or later, not {self.version}")
        folder = Path(self.folder)
        includes = [folder / "include", Path(sysconfig.get_path("include"))]
        if not (folder / "include/ATen").exists():  # conda keeps them with its other headers
            includes.append((folder / "lib/libc10.so").resolve().parent.parent / "include")
        return {
            "TUTTI_TORCH_INCLUDES": ";".join(map(str, includes)),
            "TUTTI_TORCH_LIBRARIES": folder / "lib",
            "TUTTI_CUDA": "ON" if self.has_cuda else "OFF",
        }


def installed_torch() -> Torch | None:
    """pip hides installed packages from a build through two variables."""
    unhidden = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    for environment in (dict(os.environ), unhidden):
        found = subprocess.run([sys.executable, "-c", FIND_TORCH], env=environment, capture_output=True, text=True)
        if found.returncode == 0:
            return Torch(*json.loads(found.stdout))
    return None


class BuildWithCMake(build_ext):
    def run_cmake(self, build: Path, torch: Torch | None) -> None:
        import nanobind

        header = Path(sysconfig.get_path("include")) / "Python.h"
        if not header.exists():
            raise SetupError(f"there is no {header}: on Debian or Ubuntu, install python3-dev")
        settings = {
            "CMAKE_INSTALL_LIBDIR": "lib",
            "TUTTI_TESTS": "OFF",
            "TUTTI_MPI": "OFF",
            "TUTTI_NANOBIND": nanobind.cmake_dir(),
            "Python_EXECUTABLE": sys.executable,
        } | (torch.cmake_settings() if torch else {})
        options = [f"-D{name}={value}" for name, value in settings.items()] + os.environ.get("CMAKE_ARGS", "").split()
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        targets = ["tutti_python", "tutti_torch"] if torch else ["tutti_python"]
        self.spawn(["cmake", "-S", str(SOURCE), "-B", str(build), *options])
        self.spawn(["cmake", "--build", str(build), "--target", *targets, "--parallel", jobs])

    def build_extensions(self) -> None:
        build = Path(self.build_temp)
        self.run_cmake(build, TORCH)
        core = Path(self.get_ext_fullpath("tutti._core"))
        shutil.copytree(build / "lib/tutti", core.parent / "lib/tutti", dirs_exist_ok=True)
        shutil.copy(build / "lib/libucc.so.1", core.parent / "lib")
        shutil.copy(build / "_core.so", core)
        stub = ["-m", "tutti._core", "-i", str(core.parent.parent), "-o", str(core.with_name("_core.pyi"))]
        self.spawn([sys.executable, "-B", "-m", "nanobind.stubgen", "--quiet", *stub])
        if TORCH:
            backend = Path(self.get_ext_fullpath("tutti_torch._backend"))
            shutil.copy(build / "_backend.so", backend)
            backend.with_name("torch_version.txt").write_text(TORCH.version)


TORCH = installed_torch()
setup(
    version=re.findall(r"project\(tutti VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[0],
    ext_modules=[Extension(name, sources=[]) for name in ["tutti._core"] + ["tutti_torch._backend"] * bool(TORCH)],
    cmdclass={"build_ext": BuildWithCMake},
    # What was built for one PyTorch must not end up in the package for another, or for none.
    options={"build": {"build_base": f"build-pip/{TORCH.version if TORCH else 'plain'}"}},
)
