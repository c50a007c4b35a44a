"""SIGHUP, as both the gRPC and the HTTP side see it."""

import queue
import shutil
import signal
import ssl
import subprocess

from programs import PATIENCE, SOURCE, Background
from serving import TOKENS, HttpTest

import grove

NEW_TOKEN = "another-token-0123456789"


class ReloadTest(HttpTest):
    def start(self, *command):
        """A server's log comes with its output."""
        if command[0] != "grove-server":
            return super().start(*command)
        return Background(self, command, stderr=subprocess.STDOUT, **self.place)

    def serve(self, *flags, **connection):
        self.server = self.start("grove-server", "--listen", "127.0.0.1:0", "--http",
                                 "127.0.0.1:0", *flags)
        self.address = self.server.line_with("dashboard on").split("//")[-1]
        self.environment["GROVE_SERVER"] = self.server.line_with("listening on").split()[-1]
        self.connection = self.connect(**connection)
        self.controller = self.enterContext(grove.Controller(connection=self.connection))

    def connect(self, **options):
        return grove.Connection(address=self.environment["GROVE_SERVER"], connect_timeout=PATIENCE,
                                **options)

    def reload(self, outcome="reloaded"):
        self.server.process.send_signal(signal.SIGHUP)
        line = self.server.line_with("event=reload")
        self.assertIn(f"event={outcome} ", line)
        return line

    def edit_tokens(self, old, new):
        tokens = self.directory / "tokens"
        tokens.write_text(tokens.read_text().replace(old, new))

    def drive_as_a_robot(self):
        """Returns the queue that gets the reason for the halt."""
        self.serve(*self.token_flags(), token=TOKENS["controller"])
        events = queue.SimpleQueue()
        robot = grove.Executor("base", tree_ids=["r1"], lease=PATIENCE,
                               connection=self.connect(token=TOKENS["robot"]),
                               on_status=lambda problem: None)

        @robot.action("Drive")
        def drive(context):
            events.put("started")
            context.sleep(3600)
            events.put(context.halt_reason)
            return False

        self.enterContext(robot)
        self.controller.load_tree("r1", "<Drive/>")
        self.controller.run("r1", "order-1")
        self.assertEqual(events.get(timeout=PATIENCE), "started")
        return events

    def make_secrets(self, name):
        subprocess.run([SOURCE / "docker/make-secrets.sh", "localhost", name], check=True,
                       capture_output=True, **self.place)

    def metrics_status(self, token="", ca=None, client=None):
        tls = None
        if ca:
            tls = ssl.create_default_context(cafile=self.directory / ca)
            tls.verify_flags |= ssl.VERIFY_X509_STRICT
        if client:
            tls.load_cert_chain(self.directory / client / "ca.pem",
                                self.directory / client / "ca.key")
        return self.request("/metrics", tls=tls, Authorization=f"Bearer {token}").status

    def test_a_server_with_nothing_to_reload_lives_on(self):
        self.serve("--in-memory")
        self.reload()
        self.assertEqual(self.grove("health"), "SERVING\n")

    def test_a_new_token_works_and_the_old_one_loses_its_watch(self):
        self.serve(*self.token_flags())
        watch = self.start("grove", "watch", "--json", "--token", TOKENS["viewer"])
        watch.line()
        self.edit_tokens(TOKENS["viewer"], NEW_TOKEN)
        self.reload()
        self.assertIn("revoked", watch.line_with("UNAUTHENTICATED"))
        self.grove("list", "--token", NEW_TOKEN)
        self.grove("list", "--token", TOKENS["viewer"], code=3)
        self.assertEqual(self.metrics_status(NEW_TOKEN), 200)
        self.assertEqual(self.metrics_status(TOKENS["viewer"]), 401)

    def test_a_robot_whose_token_is_revoked_stops(self):
        events = self.drive_as_a_robot()
        self.edit_tokens(TOKENS["robot"], NEW_TOKEN)
        self.reload()
        events.get(timeout=PATIENCE / 2)

    def test_a_robot_that_loses_its_tree_stops(self):
        events = self.drive_as_a_robot()
        self.edit_tokens("*", "r2")
        self.reload()
        events.get(timeout=PATIENCE / 2)

    def test_a_robot_that_keeps_its_tree_drives_on(self):
        events = self.drive_as_a_robot()
        self.reload()
        self.edit_tokens("*", "r1 r2")
        self.reload()
        self.assertTrue(self.controller.halt("r1", reason="lunch").confirmed)
        self.assertIn("lunch", events.get(timeout=PATIENCE))

    def test_new_connections_get_the_new_certificate(self):
        self.make_secrets("old")
        self.make_secrets("new")
        shutil.copytree(self.directory / "old", self.directory / "live")
        self.serve("--in-memory", "--tls-cert", "live/server.pem", "--tls-key", "live/server.key",
                   ca_file=self.directory / "old/ca.pem")
        self.controller.list_trees()
        shutil.copytree(self.directory / "new", self.directory / "live", dirs_exist_ok=True)
        self.reload()
        self.grove("health", "--ca", "new/ca.pem")
        self.grove("health", "--ca", "old/ca.pem", code=4)
        self.assertEqual(self.metrics_status(ca="new/ca.pem"), 200)
        self.assertRaises(ssl.SSLError, self.metrics_status, ca="old/ca.pem")
        self.assertEqual(self.controller.list_trees(), [])

    def test_new_connections_meet_the_new_client_ca(self):
        self.make_secrets("server")
        for client in ("old", "new"):
            (self.directory / client).mkdir()
            subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                            f"/CN={client}", "-keyout", f"{client}/ca.key", "-out",
                            f"{client}/ca.pem"], check=True, capture_output=True, **self.place)
        shutil.copy(self.directory / "old/ca.pem", self.directory / "clients.pem")
        self.serve("--in-memory", "--tls-cert", "server/server.pem", "--tls-key",
                   "server/server.key", "--tls-client-ca", "clients.pem")
        shutil.copy(self.directory / "new/ca.pem", self.directory / "clients.pem")
        self.reload()
        for client, code in (("old", 4), ("new", 0)):
            self.grove("health", "--ca", "server/ca.pem", "--cert", f"{client}/ca.pem", "--key",
                       f"{client}/ca.key", code=code)
        self.assertEqual(self.metrics_status(ca="server/ca.pem", client="new"), 200)
        self.assertRaises(OSError, self.metrics_status, ca="server/ca.pem", client="old")

    def test_one_bad_file_keeps_all_the_old_ones(self):
        self.make_secrets("old")
        self.make_secrets("new")
        self.serve(*self.token_flags(), "--tls-cert", "old/server.pem", "--tls-key",
                   "old/server.key")
        self.edit_tokens(TOKENS["viewer"], NEW_TOKEN)
        shutil.copy(self.directory / "new/server.pem", self.directory / "old")
        self.assertIn("old/server.key is not", self.reload("reload_failed"))

        shutil.copy(self.directory / "new/server.key", self.directory / "old")
        (self.directory / "tokens").write_text("")
        self.assertIn("it lists no token", self.reload("reload_failed"))
        self.grove("list", "--ca", "old/ca.pem", "--token", TOKENS["viewer"])
        self.grove("list", "--ca", "old/ca.pem", "--token", NEW_TOKEN, code=3)
        self.assertEqual(self.metrics_status(TOKENS["viewer"], ca="old/ca.pem"), 200)
