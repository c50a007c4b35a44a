import json
import os
import pty
import select
import signal
import subprocess
import termios

from programs import BIN, PATIENCE, SOURCE, ProgramTest, eventually
from test_trees import GUARDED


class RobotsTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.server = self.start_server()
        self.load("r1", GUARDED, "--set", "IsPathClear=true")

    def start_mock(self, seconds):
        mock = self.start("grove", "mock", "r1", "--seconds", seconds)
        self.assertEqual(mock.line(), "ready")
        return mock

    def start_driving(self):
        mock = self.start_mock("600")
        self.grove("run", "r1")
        self.assertEqual(mock.line(), "start Drive")
        return mock

    def watch_in_terminal(self, *arguments, rows=24):
        """Returns a function that waits for the given text to be drawn."""
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (rows, 120))
        self.environment.pop("NO_COLOR", None)
        watch = subprocess.Popen(["grove", "watch", *arguments], stdout=terminal, **self.place)
        for clean_up in (lambda: os.close(screen), watch.wait, watch.kill):
            self.addCleanup(clean_up)
        os.close(terminal)

        def wait_for(text):
            drawn = bytearray()

            def appeared():
                self.assertTrue(select.select([screen], [], [], PATIENCE)[0])
                drawn.extend(os.read(screen, 1 << 16))
                return text.encode() in drawn
            eventually(appeared)
        return wait_for

    def test_the_mock_serves_actions_but_not_keys(self):
        mock = self.start_mock("0.01")
        self.assertRegex(self.grove("executors", "r1"), r"mock-r1 +connected .* r1 +Drive\n")
        self.grove("run", "r1", "--wait")
        self.assertEqual([mock.line(), mock.line()], ["start Drive", "done Drive"])
        self.assertEqual(mock.stop(), 0)

    def test_the_mock_is_halted_by_a_pause_a_guard_and_a_halt(self):
        mock = self.start_driving()
        self.grove("pause", "r1")
        self.assertEqual(mock.line(), "halt Drive")
        self.grove("resume", "r1")
        self.assertEqual(mock.line(), "start Drive")
        self.grove("set", "r1", "IsPathClear=false")
        self.assertEqual(mock.line(), "halt Drive")
        self.grove("run", "r1", "IsPathClear=true")
        self.assertEqual(mock.line(), "start Drive")
        self.assertEqual(self.grove("halt", "r1"), "r1: halted\n")
        self.assertEqual(mock.line(), "halt Drive")

    def test_an_unconfirmed_halt_exits_5_until_it_is_resolved(self):
        self.start_driving().stop(signal.SIGKILL)
        self.assertRegex(self.grove("halt", "r1", "--wait", "50ms", code=5),
                         r"NOT CONFIRMED.*\n.*mock-r1")
        self.grove("pause", "r1", "--wait", "50ms", code=5)
        self.grove("resolve", "r1", "failed")
        self.grove("halt", "r1")

    def test_piped_watch_prints_a_snapshot_and_then_events(self):
        lines = self.start("grove", "watch", "r1")
        objects = self.start("grove", "watch", "--json")
        self.assertEqual(lines.line(), "r1  READY  IDLE")
        self.assertTrue(json.loads(objects.line())["snapshot"])
        self.start_driving()
        self.grove("set", "r1", "IsPathClear=false")
        self.assertRegex(lines.line_with("halt sent"), r"^[\d:.]+ r1 halt sent Drive.*IsPathClear")
        objects.line_with('"HALT_SENT"')

    def test_watch_ends_at_its_timeout(self):
        self.assertEqual(self.grove("watch", "--timeout", "3s"), "r1  READY  IDLE\n")

    def test_watch_outlasts_a_restart(self):
        watch = self.start("grove", "watch")
        watch.line_with("r1")
        self.server.stop()
        self.start_server(listen=self.environment["GROVE_SERVER"])
        self.load("r2", GUARDED)
        watch.line_with("r2")

    def test_a_terminal_shows_the_tree_live_and_in_colour(self):
        wait_for = self.watch_in_terminal("r1")
        wait_for("READY")
        self.start_driving()
        wait_for("\x1b[36mRUNNING \x1b[0m └─ \x1b[1mDrive")

    def test_a_small_terminal_folds_the_branches_that_are_not_running(self):
        self.load("big", "<Sequence><Fallback>" + "<AlwaysSuccess/>" * 50
                  + "</Fallback><Sleep msec='600000'/></Sequence>")
        self.grove("run", "big")
        self.watch_in_terminal("big")("├─ Fallback …")

    def test_a_terminal_lists_held_trees_first(self):
        self.load("r2", GUARDED)
        self.grove("pause", "r2")
        self.watch_in_terminal(rows=4)("r2    \x1b[33mHELD")


class DemoTest(ProgramTest):
    def test_the_story_happens(self):
        story = subprocess.check_output([SOURCE / "client/examples/demo.sh", BIN], text=True)
        self.assertRegex(story, "(?s)sees an obstacle.*brakes.*path is clear.*arrives.*lifts it")

    def test_the_controller_fails_if_the_story_does_not_happen(self):
        self.start_server()
        (self.directory / "idle.xml").write_text("<AlwaysSuccess/>")
        result = subprocess.run(["grove-demo-controller", "r1", "idle.xml"], capture_output=True,
                                text=True, **self.place)
        self.assertEqual(result.returncode, 1)
        self.assertIn("never saw", result.stderr)
