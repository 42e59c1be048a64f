"""Builds the library and the PyTorch extension with CMake, for the PyTorch that is installed."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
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
print(json.dumps([folder, runpy.run_path(folder + "/version.py")["__version__"]]))
"""


def installed_torch() -> tuple[Path, str]:
    """Its folder and version. pip hides installed packages from a build through two variables."""
    unhidden = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    for environment in (dict(os.environ), unhidden):
        found = subprocess.run([sys.executable, "-c", FIND_TORCH], env=environment, capture_output=True, text=True)
        if found.returncode == 0:
            folder, version = json.loads(found.stdout)
            if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_TORCH:
                raise SetupError(f"tutti needs PyTorch {'.'.join(map(str, OLDEST_TORCH))} or later, not {version}")
            return Path(folder), version
    raise SetupError(f"{sys.executable} has no PyTorch: install it first, and give pip --no-build-isolation")


class BuildWithCMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        torch, version = installed_torch()
        includes = [torch / "include", Path(sysconfig.get_path("include"))]
        if not (includes[1] / "Python.h").exists():
            raise SetupError(f"there is no {includes[1]}/Python.h: on Debian or Ubuntu, install python3-dev")
        if not (torch / "include/ATen").exists():  # conda keeps them with its other headers
            includes.append((torch / "lib/libc10.so").resolve().parent.parent / "include")
        settings = {
            "CMAKE_INSTALL_LIBDIR": "lib",
            "TUTTI_TESTS": "OFF",
            "TUTTI_MPI": "OFF",
            "TUTTI_TORCH_INCLUDES": ";".join(map(str, includes)),
            "TUTTI_TORCH_LIBRARIES": torch / "lib",
        }
        build = Path(self.build_temp)
        options = [f"-D{name}={value}" for name, value in settings.items()] + os.environ.get("CMAKE_ARGS", "").split()
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        self.spawn(["cmake", "-S", str(SOURCE), "-B", str(build), *options])
        self.spawn(["cmake", "--build", str(build), "--target", "tutti_torch", "--parallel", jobs])

        module = Path(self.get_ext_fullpath(extension.name))
        shutil.copytree(build / "lib/tutti", module.parent / "lib/tutti", dirs_exist_ok=True)
        shutil.copy(build / "lib/libucc.so.1", module.parent / "lib")
        shutil.copy(build / "_backend.so", module)
        module.with_name("torch_version.txt").write_text(version)


setup(
    version=re.findall(r"project\(tutti VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[0],
    ext_modules=[Extension("tutti_torch._backend", sources=[])],
    cmdclass={"build_ext": BuildWithCMake},
    options={"build": {"build_base": "build-pip"}},
)
