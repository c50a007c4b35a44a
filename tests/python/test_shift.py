import runpy
import subprocess
import sys
import unittest

from programs import PATIENCE, SOURCE, ProgramTest

SHIFT = SOURCE / "client/examples/shift"


class ShiftTest(ProgramTest):
    def test_a_small_shift_delivers_each_parcel_once(self):
        command = [sys.executable, "-B", SHIFT / "shift.py", "--robots", "6", "--orders", "150"]
        shift = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True,
                                                   **self.place))
        self.addCleanup(shift.terminate)  # So that it ends its own processes.
        output = shift.communicate(timeout=5 * PATIENCE)[0]
        self.assertEqual(shift.returncode, 0, output)
        for line in ("rolled back: 1 tree", "robots killed: 5", "servers killed: 2",
                     "runs pre-empted", "each of 150 parcels was delivered once"):
            self.assertIn(line, output)


class AuditTest(unittest.TestCase):
    def test_it_finds_each_kind_of_wrong(self):
        truth = runpy.run_path(str(SHIFT / "shift_truth.py"))

        def problems(*deeds):
            return truth["audit"]([truth["Deed"](*deed) for deed in deeds], {"p": "s"}, {"door": 1})

        pick, drop = ("a", "picks", "p"), ("a", "drops", "p", "s")
        a_in, a_out, b_in = [(robot, verb, "", "door") for robot, verb in
                             [("a", "enters"), ("a", "leaves"), ("b", "enters")]]
        self.assertEqual(problems(pick, a_in, a_out, b_in, drop), [])
        self.assertEqual(problems(pick, a_in, b_in, a_out, drop), ["door held a, b at once"])
        for wrong in [[], [pick], [drop], [pick, pick, drop], [pick, drop, drop],
                      [pick, ("a", "drops", "p", "elsewhere")], [pick, ("b", "drops", "p", "s")],
                      [pick, drop, ("a", "picks", "unordered")]]:
            self.assertEqual(len(problems(*wrong)), 1, wrong)
