"""Builds and runs a client outside the checkout, in each way that a user may get the library."""
import os
import re
import shlex
import shutil
import unittest
from pathlib import Path

from support import LIB, SOURCE, TUTTI_RUN, main, peer, run, scratch_folder

CMAKE, BUILD = os.environ["CMAKE"], Path(os.environ["BUILD"])


class ClientCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = scratch_folder(cls)
        cls.project = shutil.copytree(SOURCE / "test/package/client", cls.folder / "client")
        shutil.copy(SOURCE / "docs/examples/allreduce.c", cls.project / "main.c")

    def build_client(self, name, *options):
        run(CMAKE, "-S", self.project, "-B", self.folder / name, *options)
        run(CMAKE, "--build", self.folder / name, "--target", "client", "--parallel", "2", timeout=350)
        return self.folder / name / "client"

    def snapshot(self):
        """A repository of the files as they are now, committed or not."""
        repository = self.folder / "tutti.git"
        git = ["git", f"--git-dir={repository}", f"--work-tree={SOURCE}", "-c", "user.name=test", "-c", "user.email="]
        run("git", "init", "--bare", "--initial-branch=main", repository)
        run(*git, "add", "--all", "--", ".", ":!:**/CMakeFiles/**", cwd=SOURCE)
        run(*git, "commit", "--no-gpg-sign", "--message", "Snapshot")
        return repository

    def assert_sums(self, launcher, client):
        for transports in "all", "ucp,self":  # the second needs a module
            self.assertEqual(run(launcher, "-n", 3, client, env={"UCC_TLS": transports}).stdout.count("sum is 6"), 3)


class Installed(ClientCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        run(CMAKE, "--install", BUILD, "--prefix", cls.folder / "first")
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved")
        cls.lib = cls.prefix / LIB.relative_to(BUILD)

    def test_has_the_layout_of_ucc(self):
        for name in "ucc.h", "ucc_def.h", "ucc_status.h", "ucc_version.h", "tutti.h":
            self.assertTrue((self.prefix / "include/ucc/api" / name).is_file(), name)
        self.assertEqual((self.lib / "libucc.so").resolve().name, "libucc.so.1.0.0")
        self.assertRegex(run("objdump", "-p", self.lib / "libucc.so.1").stdout, r"SONAME +libucc\.so\.1\n")

    def test_the_tools_use_the_library_beside_them(self):
        perftest = self.prefix / "bin/ucc_perftest"
        self.assertIn(f"libucc.so.1 => {self.prefix}/", run("ldd", perftest, env={"LD_LIBRARY_PATH": LIB}).stdout)
        self.assertIn("is right", run(self.prefix / "bin/tutti_run", "-n", 2, perftest, "-n", 5).stdout)
        self.assertIn("1.8", run(self.prefix / "bin/ucc_info", "-v").stdout)

    def test_find_package(self):
        for name in "ucc", "UCC":
            client = self.build_client(name, f"-DPACKAGE={name}", f"-DCMAKE_PREFIX_PATH={self.prefix}")
            self.assert_sums(self.prefix / "bin/tutti_run", client)

    def test_pkg_config(self):
        def ask(*options):
            return shlex.split(run("pkg-config", *options, "ucc >= 1.8",
                                   env={"PKG_CONFIG_PATH": self.lib / "pkgconfig"}).stdout)

        client = self.folder / "by-pkg-config"
        run("cc", "-std=c99", self.project / "main.c", "-o", client, *ask("--cflags", "--libs"),
            "-Wl,-rpath," + ask("--variable=libdir")[0])
        self.assert_sums(self.prefix / "bin/tutti_run", client)

    @unittest.skipUnless(shutil.which("modulecmd"), "there are no Environment Modules")
    def test_the_module_file(self):
        script = 'eval "$(modulecmd sh load tutti)" && command -v tutti_run && pkg-config --variable=libdir ucc'
        found = run("sh", "-c", script, env={"MODULEPATH": self.prefix / "share/modulefiles"}).stdout.split()
        self.assertEqual([Path(path).resolve() for path in found], [self.prefix / "bin/tutti_run", self.lib])


@unittest.skipUnless(shutil.which("rpmbuild"), "there is no rpmbuild")
class Rpm(ClientCase):
    def test_holds_a_working_library_and_names_its_dependencies(self):
        run(os.environ["CPACK"], "-G", "RPM", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder,
            cwd=self.folder)
        (package,) = self.folder.glob("tutti-*.rpm")
        needs = run("rpm", "--query", "--requires", "--package", package).stdout
        self.assertTrue("libucp.so.0" in needs and "libucc_tutti" not in needs and "libmpi" not in needs, needs)
        run("sh", "-c", 'rpm2archive - < "$0" | tar xz', package, cwd=self.folder)
        prefix = self.folder / "usr"
        self.assert_sums(prefix / "bin/tutti_run",
                         self.build_client("build", "-DPACKAGE=ucc", f"-DCMAKE_PREFIX_PATH={prefix}"))


class SpackRecipe(unittest.TestCase):
    def test_agrees_with_the_build(self):
        recipe, cache = (SOURCE / "packaging/spack/package.py").read_text(), (BUILD / "CMakeCache.txt").read_text()
        self.assertIn("CMAKE_PROJECT_VERSION:STATIC=" + re.search(r'version\("(.*)"', recipe)[1], cache)
        self.assertEqual([f"{name}:BOOL" in cache for name in re.findall(r"TUTTI_\w+", recipe)], [True] * 3)


class Rhel8(ClientCase):
    """The tarball, with the compiler and the C library of RHEL 8. The other libraries are this system's."""

    def test_builds_and_runs(self):
        run(CMAKE, "--build", BUILD, "--target", "tarball", env={"GIT_DIR": self.snapshot()})
        run("tar", "xf", *BUILD.glob("tutti-*.tar.gz"), cwd=self.folder)
        compiler = next(peer("rhel8").glob("bin/*-conda-linux-gnu-gcc"))
        build, native = self.folder / "build", Path("/usr/lib") / run("cc", "-print-multiarch").stdout.strip()
        headers = self.folder / "include"
        headers.mkdir()
        for pattern in "uc[mpst]", "hwloc*", "jansson*", "ut[hl][ai]s[ht].h", f"{native.name}/hwloc":
            for path in Path("/usr/include").glob(pattern):
                (shutil.copytree if path.is_dir() else shutil.copy)(
                    path, headers / path.name, **({"dirs_exist_ok": True} if path.is_dir() else {}))
        libraries = self.folder / "lib"
        libraries.mkdir()
        for name in "ucp", "uct", "ucs", "ucm", "hwloc", "jansson":
            (libraries / f"lib{name}.so").symlink_to(native / f"lib{name}.so")
        linking = f"-L{libraries} -Wl,--allow-shlib-undefined"
        run(CMAKE, "-GNinja", "-S", *self.folder.glob("tutti-*"), "-B", build, "-DTUTTI_TESTS=OFF",
            "-DTUTTI_CUDA=OFF",
            "-DTUTTI_WERROR=ON", "-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_C_COMPILER={compiler}",
            "-DMPI_C_COMPILER=mpicc.openmpi", env={"CFLAGS": f"-isystem {headers}", "LDFLAGS": linking})
        run("ninja", "-C", build, "--quiet", "-k", 0, timeout=350)
        self.assertTrue((build / "lib/tutti/mpi/default/backend.so").exists())
        symbols = run("objdump", "-T", *build.glob("lib/**/*.so"), *build.glob("bin/*")).stdout
        self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))), 28)
        for transports in "all", "ucp,self":
            result = run(build / "bin/tutti_run", "-n", 3, build / "bin/ucc_perftest", "-n", 5,
                         env={"UCC_TLS": transports})
            self.assertIn("is right", result.stdout)


class Deb(ClientCase):
    def test_holds_a_working_library_and_names_its_dependencies(self):
        run(os.environ["CPACK"], "--config", BUILD / "CPackConfig.cmake", "-B", self.folder, cwd=self.folder)
        (package,) = self.folder.glob("tutti_*.deb")
        self.assertIn("libucx0", run("dpkg-deb", "--field", package, "Depends").stdout)
        run("dpkg-deb", "--extract", package, self.folder / "root")
        prefix = self.folder / "root/usr"
        self.assert_sums(prefix / "bin/tutti_run",
                         self.build_client("build", "-DPACKAGE=ucc", f"-DCMAKE_PREFIX_PATH={prefix}"))


class Fetched(ClientCase):
    def test_fetch_content(self):
        client = self.build_client("build", f"-DTUTTI_URL=file://{self.snapshot()}", "-DTUTTI_CUDA=OFF")
        self.assert_sums(TUTTI_RUN, client)


if __name__ == "__main__":
    main()
