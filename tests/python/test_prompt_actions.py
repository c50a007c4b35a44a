"""Prompt actions against a real server: the Python SDK's, and through grove mock the C++ SDK's."""

import test_clients
from programs import PATIENCE

import grove
from grove import v1


class PromptActionTest(test_clients.ServerTest):
    def load(self, xml):
        self.enterContext(self.robot).wait_until_connected(PATIENCE)
        self.controller.load_tree("r", xml, answer_timeout=PATIENCE)

    def test_one_that_ends_at_once_ends_within_the_tick(self):
        self.robot.prompt_action("Open")(lambda context: True)
        self.load("<Open/>")
        self.assertEqual(self.controller.tick("r").status, v1.SUCCESS)

    def test_the_tick_goes_on_with_the_outputs_of_a_first_running(self):
        @self.robot.prompt_action("Open")
        def open_door(context):
            context.publish_output("gap", 3)
            return grove.Outcome.running()

        self.load("<Parallel><Open gap='{gap}'/><Script code='seen := gap'/></Parallel>")
        self.assertEqual(self.controller.tick("r").status, v1.RUNNING)
        self.assertEqual(self.values()["seen"], 3)

    def test_sleeping_answers_running_and_a_halt_reaches_it(self):
        self.robot.prompt_action("Open")(self.until_halted)
        self.load("<Open/>")
        tick = self.controller.tick("r")
        self.assertEqual((tick.status, list(tick.waiting_for)), (v1.RUNNING, []))
        self.controller.halt("r", reason="enough")
        self.assertEqual([self.event(), self.event()], ["start", "enough"])

    def test_the_mock_serves_a_leaf_that_is_fixed_as_prompt(self):
        self.robot.prompt_action("Open")(lambda context: True)
        self.load("<Open/>")
        self.controller.tick("r")
        self.robot.shutdown()
        mock = self.start("grove", "mock", "r", "--seconds", "600")
        mock.line_with("ready")
        tick = self.controller.tick("r")
        self.assertEqual((tick.status, list(tick.waiting_for)), (v1.RUNNING, []))
        mock.line_with("start Open")
