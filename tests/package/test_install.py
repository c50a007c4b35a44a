import subprocess

from programs import BIN, SOURCE, ProgramTest


class InstallTest(ProgramTest):
    def succeed(self, *command):
        return subprocess.check_output(command, text=True, **self.place)

    def test_an_installed_copy_runs_an_order_for_a_cmake_project(self):
        prefix = self.directory / "prefix"
        self.succeed("cmake", "--install", BIN.parent, "--prefix", prefix)
        self.succeed("cmake", "-S", SOURCE / "tests/package/consumer", "-B", "build",
                     f"-DCMAKE_PREFIX_PATH={prefix}")
        self.succeed("cmake", "--build", "build")
        self.environment["PATH"] = str(prefix / "bin")
        self.start_server()
        self.assertEqual(self.succeed("build/consumer"), "driving to dock\n")
        self.assertRegex(self.grove("runs", "r1"), "order +SUCCEEDED")
