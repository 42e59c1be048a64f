"""Real applications from conda-forge, with and without Tutti."""
import re
import unittest

from offload_test import build_for, report_of
from support import MPIRUN_OPTIONS, main, peer, run

MELT = """units lj
atom_style atomic
lattice fcc 0.8442
region box block 0 8 0 8 0 8
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neigh_modify every 1 delay 0 check yes
fix 1 all nvt temp 3.0 1.0 0.5
fix 2 all balance 50 1.0 shift xyz 10 1.0
thermo 20
run 200
"""

SILICON_ATOM = """&input title='Si', zed=14., rel=0, config='[Ne] 3s2 3p2', iswitch=3, dft='LDA' /
&inputp pseudotype=1, file_pseudopw='Si.UPF', lloc=1, tm=.true. /
2
3S 1 0 2.00 0.00 2.20 2.20 0.0
3P 2 1 2.00 0.00 2.20 2.20 0.0
"""

SILICON_CRYSTAL = """&control calculation='scf', pseudo_dir='.', outdir='.', tprnfor=.true. /
&system ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=18. /
&electrons conv_thr=1d-10 /
ATOMIC_SPECIES
Si 28.086 Si.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.26
K_POINTS automatic
3 3 3 1 1 1
"""


class Applications(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        build_for(cls, peer("ompi"), ["-lmpi_usempif08", "-lmpi"])

    def compare(self, name, command, pattern, least_numbers):
        """Sums in another order differ in their last bits, which the printed digits leave out."""
        mpirun = [peer(name) / "bin/mpirun", *MPIRUN_OPTIONS, "--mca", "pml", "ob1", "--mca", "btl", "self,sm", "-n", 4]
        results = [run(*mpirun, *way, peer(name) / "bin" / command[0], *command[1:], cwd=self.folder, timeout=400,
                       env={"OMP_NUM_THREADS": 1})
                   for way in ([], [self.prefix / "bin/tutti_exec", "--report"])]
        without, with_tutti = [" ".join(re.findall(pattern, result.stdout, re.MULTILINE)).split() for result in results]
        self.assertGreaterEqual(len(without), least_numbers, results[0].stdout)
        self.assertEqual(with_tutti, without)
        offloaded, passed = report_of(results[1])
        left = sum(count for reason, count in passed.items() if "one rank" not in reason)
        print(f"{name}: {sum(offloaded.values())} calls were offloaded, and {left} on several ranks were not")
        self.assertGreater(sum(offloaded.values()), max(99 * left, 1000), passed)

    def test_lammps(self):
        (self.folder / "melt.in").write_text(MELT)
        self.compare("lammps", ["lmp", "-in", "melt.in"], r"^ +\d+(?: +-?[\d.]+){6} *$", 77)

    def test_quantum_espresso(self):
        run(peer("qe") / "bin/mpirun", *MPIRUN_OPTIONS, "-n", 1, peer("qe") / "bin/ld1.x", text=SILICON_ATOM,
            cwd=self.folder)
        (self.folder / "crystal.in").write_text(SILICON_CRYSTAL)
        self.compare("qe", ["pw.x", "-nk", 2, "-in", "crystal.in"], r"(?:^! +total energy|Total force) += +(\S+)", 2)


if __name__ == "__main__":
    main()
