import socket

from programs import SOURCE, ProgramTest


class UsageTest(ProgramTest):
    def test_every_command_has_help_and_is_in_the_manual(self):
        manual = (SOURCE / "docs/cli.md").read_text()
        for command in ("load tick run set halt unload pause resume resolve get list watch "
                        "blackboard runs executors holds health check sim mock outcomes fleets "
                        "servers break unbreak breakpoints step continue").split():
            self.assertRegex(self.grove("--help"), rf"\n  {command} ")
            self.assertIn(f"grove {command} [OPTIONS]", self.grove(command, "--help"))
            self.assertIn(f"| `{command}", manual)

    def test_a_bad_command_line_exits_2_and_names_the_cause(self):
        for arguments, cause in [
            ([], "grove [OPTIONS]"),
            (["fly"], "fly"),
            (["halt"], "TREE_ID or --selector"),
            (["halt", "r1", "-l", "a=b"], "TREE_ID or --selector"),
            (["resume"], "--hold"),
            (["resume", "--reason", "all clear"], "--hold"),
            (["resume", ""], "must not be empty"),
            (["halt", "r1", "--run", ""], "must not be empty"),
            (["halt", "r1", "--wait", "soon"], "not a duration"),
            (["halt", "r1", "--wait", "inf"], "not a duration"),
            (["set", "r1"], "at least one KEY=VALUE"),
            (["set", "r1", "speed"], "'speed' is not KEY=VALUE"),
            (["set", "r1", "a=1", "a=2"], "given twice"),
            (["set", "r1", 'pose={"x":'], "not valid JSON"),
            (["set", "r1", "id=9007199254740993"], "too large"),
            (["set", "r1", "a=1", "--on-expiry", "a=0"], "--ttl"),
            (["set", "r1", b"a=\xe9"], "not UTF-8"),
            (["tick", "-l", "*", "a=1"], "takes no values"),
            (["resolve", "r1", "maybe"], "retry"),
            (["load", "r1", "absent.xml"], "absent.xml"),
            (["list", "--ca", "absent.pem"], "absent.pem"),
        ]:
            with self.subTest(arguments):
                self.grove(*arguments, code=2)
                self.assertIn(cause, self.errors)

    def test_no_server_exits_4_and_names_the_address(self):
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for command in (["halt", "r1"], ["health"], ["watch"]):
            self.grove("--server", address, *command, code=4)
            self.assertIn(address, self.errors)

    def test_check_and_sim_need_no_server(self):
        tree = self.directory / "tree.xml"
        tree.write_text("<Sequence><Drive/></Sequence>")
        self.grove("check", "tree.xml")
        self.assertIn("tree.xml:1", self.grove("check", "tree.xml", "--strict", code=1)
                      + self.errors)
        self.grove("sim", "absent.jsonl", code=1)
