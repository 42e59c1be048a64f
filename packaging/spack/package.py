"""Tutti for Spack 1.0. docs/install.md says how to use it."""
from spack.package import depends_on, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Tutti(CMakePackage):
    """A collectives library for MPI programs and ML frameworks, and a drop-in for UCC's libucc.so.1."""

    manual_download = True
    version("0.1.0")

    variant("mpi", default=True, description="Build libtutti_mpi and tutti_exec")
    variant("cuda", default=False, description="Build the CUDA module")

    requires("platform=linux")
    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("uthash", type="build")
    depends_on("ucx@1.13:")
    depends_on("hwloc@2.1:")
    depends_on("jansson")
    depends_on("pmix@4.1:")
    depends_on("mpi@3.1:", when="+mpi")
    depends_on("cuda@12:", when="+cuda")

    def cmake_args(self) -> list[str]:
        return [
            self.define("TUTTI_TESTS", False),
            self.define_from_variant("TUTTI_MPI", "mpi"),
            self.define_from_variant("TUTTI_CUDA", "cuda"),
        ]
