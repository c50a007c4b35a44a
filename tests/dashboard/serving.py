"""A server with --http, and a robot for it."""

import http.client
import queue
import ssl
import subprocess
import urllib.parse

from programs import PATIENCE, ProgramTest

import grove

TOKENS = {role: f"{role}-token-0123456789" for role in ("controller", "viewer", "robot")}
GUARDED_DRIVE = """
<ReactiveSequence name="mission">
  <Condition ID="IsPathClear"/>
  <Sequence name="trip">
    <Action ID="Drive" goal="{goal}"/>
    <Action ID="Dock"/>
  </Sequence>
</ReactiveSequence>"""


class HttpTest(ProgramTest):
    def serve(self, *flags, http="127.0.0.1:0", **connection):
        self.server = self.start("grove-server", "--listen", "127.0.0.1:0", "--http", http,
                                 "--log-level", "error", *(flags or ["--in-memory"]))
        self.url = self.server.line().removeprefix("grove-server dashboard on ")
        self.address = urllib.parse.urlsplit(self.url).netloc
        self.connection = grove.Connection(address=self.server.line().split()[-1],
                                           connect_timeout=PATIENCE, **connection)
        self.controller = self.enterContext(grove.Controller(connection=self.connection))

    def serve_securely(self):
        """With mutual TLS and TOKENS. One certificate plays every part."""
        self.pem, self.key = self.directory / "cert.pem", self.directory / "cert.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1",
                        "-subj", "/CN=grove", "-addext", "subjectAltName=IP:127.0.0.1",
                        "-keyout", self.key, "-out", self.pem], check=True, capture_output=True)
        self.serve(*self.token_flags(), "--tls-cert", self.pem, "--tls-key", self.key,
                   "--tls-client-ca", self.pem, token=TOKENS["controller"], ca_file=self.pem,
                   cert_file=self.pem, key_file=self.key)

    def token_flags(self):
        (self.directory / "tokens").write_text("".join(
            f"{role} {role} {token} {'*' if role == 'robot' else ''}\n"
            for role, token in TOKENS.items()))
        return ["--in-memory", "--tokens", "tokens"]

    def request(self, path, method="GET", tls: ssl.SSLContext = None, body=None, **headers):
        """Returns the response, with its body in `text`."""
        client = (http.client.HTTPSConnection(self.address, timeout=PATIENCE, context=tls) if tls
                  else http.client.HTTPConnection(self.address, timeout=PATIENCE))
        self.addCleanup(client.close)
        client.request(method, path, body, headers)
        response = client.getresponse()
        response.text = response.read().decode()
        return response

    def begin_drive(self, tree_id="robot-17"):
        """Returns once Drive has started. It runs until it is halted."""
        started = queue.SimpleQueue()
        robot = grove.Executor("base", tree_ids=[tree_id], lease=PATIENCE,
                               connection=self.connection, on_status=lambda problem: None)
        robot.action("Drive", on_interrupt=grove.OnInterrupt.RESUME)(
            lambda context: started.put(context.set_progress({"cm": 42})) or context.sleep(3600))
        self.enterContext(robot)
        self.controller.load_tree(tree_id, GUARDED_DRIVE, labels={"site": "north"})
        self.controller.run(tree_id, "order-1", {"IsPathClear": True, "goal": "dock 4"})
        started.get(timeout=PATIENCE)
