import contextlib
import json
import re
import resource
import select
import socket
import ssl
import subprocess
import threading
import urllib.parse

from programs import PATIENCE, SOURCE
from serving import TOKENS, HttpTest

import grove

DATA_PATHS = ["/metrics", "/internal/fleet", "/internal/tree?id=r", "/internal/nodes?id=r",
              "/internal/tree-ids", "/internal/pulse", "/internal/session",
              "/internal/ask/ListTrees?request={}", "/internal/case?id=r"]


class MetricsTest(HttpTest):
    def metrics(self):
        lines = self.request("/metrics").text.splitlines()
        return {name: float(value) for name, value in
                (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}

    def test_they_count_what_happened_and_name_no_tree(self):
        self.serve("--data-dir", "data")
        self.begin_drive()
        self.controller.load_tree("spare", "<AlwaysSuccess/>")
        self.assertEqual(self.metrics()['grove_trees{state="active"}'], 1)
        self.controller.pause("fire", tree_id="robot-17", wait=PATIENCE)
        self.assertRaises(grove.GroveError, self.controller.get_tree, "absent")
        metrics = self.metrics()
        for name, expected in {
            'grove_trees{state="active"}': 0,
            'grove_trees{state="held"}': 1,
            'grove_trees{state="ready"}': 1,
            'grove_holds{reason="pause"}': 1,
            'grove_holds{reason="expired_value"}': 0,
            'grove_events_total{kind="halt_sent"}': 1,
            'grove_executors{state="connected"}': 1,
            'grove_executors{state="lost"}': 0,
            'grove_rpcs_total{method="TreeService/LoadTree",code="OK"}': 2,
            'grove_rpcs_total{method="TreeService/GetTree",code="NOT_FOUND"}': 1,
            'grove_halt_confirmation_duration_seconds_bucket{le="+Inf"}': 1,
            "grove_store_healthy": 1,
        }.items():
            self.assertEqual(metrics[name], expected, name)
        for histogram in ("tick", "halt_confirmation", "commit"):
            self.assertGreater(metrics[f"grove_{histogram}_duration_seconds_sum"], 0)
        self.assertNotRegex(" ".join(metrics), "robot-17|spare")

    def test_a_disk_that_fails_shows(self):
        self.serve("--data-dir", "data")
        resource.prlimit(self.server.process.pid, resource.RLIMIT_FSIZE, (1, 1))
        self.assertRaises(grove.GroveError, self.controller.load_tree, "r", "<AlwaysSuccess/>")
        self.assertEqual(self.metrics()["grove_store_healthy"], 0)
        self.assertFalse(json.loads(self.request("/internal/fleet").text)["storeHealthy"])

    def test_the_manual_lists_every_one(self):
        self.serve()
        listed = re.findall(r"^\| `(grove_\w+)", (SOURCE / "docs/dashboard.md").read_text(), re.M)
        self.assertCountEqual(re.findall(r"# TYPE (\w+)", self.request("/metrics").text), listed)


class ActionTest(HttpTest):
    def act(self, path="/internal/act/Pause", method="POST",
            body='{"holdId": "fire", "selector": "*"}', **headers):
        return self.request(path, method, body=body, **{"Grove-Console": "1", **headers}).status

    def test_without_the_flag_there_is_none(self):
        self.serve()
        self.assertEqual(self.act(), 405)
        self.assertEqual(self.controller.list_holds(), [])

    def test_it_needs_a_controllers_token(self):
        self.serve(*self.token_flags(), "--http-actions", token=TOKENS["controller"])
        for token, status in [("", 401), (TOKENS["robot"], 403), (TOKENS["viewer"], 403),
                              (TOKENS["controller"], 200)]:
            self.assertEqual(self.controller.list_holds(), [])
            self.assertEqual(self.act(Authorization=f"Bearer {token}"), status, token)

    def test_only_a_post_from_the_page_itself_acts(self):
        self.serve("--in-memory", "--http-actions")
        query = "?request=" + urllib.parse.quote('{"holdId": "fire", "selector": "*"}')
        for status, expected in [
            (self.request("/internal/act/Pause", "POST", body="{}").status, 403),
            (self.act(**{"Sec-Fetch-Site": "same-site"}), 403),
            (self.act(Host="other.example"), 403),
            (self.act(method="OPTIONS", body=None), 405),
            (self.act("/internal/act/Pause" + query, "GET", None), 404),
            (self.act("/internal/ask/Pause" + query, "GET", None), 404),
            (self.act("/internal/act/UnloadTree", body='{"treeId": "r"}'), 404),
            (self.act(body='{"hold": 1}'), 400),
            (self.act(body=b'{"holdId": "\xff", "selector": "*"}'), 400),
            (self.act(body=None, **{"Content-Length": "9000000"}), 400),
        ]:
            self.assertEqual(status, expected)
        self.assertEqual(self.controller.list_holds(), [])
        self.assertEqual(self.act(body='{"holdId": "fire", "selector": "*"}' + " " * 100_000), 200)


class AccessTest(HttpTest):
    def test_data_needs_a_certificate_and_a_token_that_may_read(self):
        self.serve_securely()
        self.assertRegex(self.url, "^https://")
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        self.controller.tick("r", run_id="first")
        tls = ssl.create_default_context(cafile=self.pem)
        self.assertRaises(OSError, self.request, "/", tls=tls)
        self.assertRaises(OSError, self.request, "/")
        tls.load_cert_chain(self.pem, self.key)
        self.assertEqual(self.request("/", tls=tls).status, 200)
        for path in DATA_PATHS:
            for token, status in [("", 401), ("wrong", 401), (TOKENS["robot"], 403),
                                  (TOKENS["viewer"], 200), (TOKENS["controller"], 200)]:
                response = self.request(path, tls=tls, Authorization=f"Bearer {token}")
                self.assertEqual(response.status, status, (path, token))

    def test_a_browser_may_resume_its_tls_session(self):
        self.serve_securely()
        tls = ssl.create_default_context(cafile=self.pem)
        tls.load_cert_chain(self.pem, self.key)
        session = None
        for _ in range(2):
            with tls.wrap_socket(self.connect(), server_hostname="127.0.0.1",
                                 session=session) as client:
                client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                self.assertIn(b"200 OK", client.recv(100))
                session = client.session

    def test_with_no_tokens_loopback_answers_only_under_its_own_names(self):
        self.serve()
        for host, status in [("localhost", 200), ("localhost:8080", 200), ("[::1]:8080", 200),
                             ("[::1]", 200), ("other.example:8080", 403), ("", 403),
                             ("127.0.0.1.example", 403), ("localhost.example", 403)]:
            self.assertEqual(self.request("/internal/fleet", Host=host).status, status, host)

    def test_it_is_read_only_and_says_what_is_wrong_with_a_request(self):
        self.serve()
        for method in ("POST", "PUT", "DELETE"):
            self.assertEqual(self.request("/internal/fleet", method).status, 405)
        for path, status in [("/../CMakeLists.txt", 404), ("/internal/tree?id=absent", 404),
                             ("/internal/tree?id=%FF", 400), ("/internal/tree", 400),
                             ("/internal/fleet?offset=-1", 400), ("/internal/fleet?state=x", 400),
                             ("/internal/fleet?selector=x", 400), ("/?" + "x" * 9000, 414),
                             ("/internal/fleet?offset=4000000000", 200)]:
            self.assertEqual(self.request(path).status, status, path[:40])
        page = self.request("/", Range="bytes=99999-")
        self.assertIn("</html>", page.text)
        self.assertIn("default-src 'none'", page.headers["Content-Security-Policy"])

    def connect(self):
        host, port = self.address.split(":")
        return self.enterContext(socket.create_connection((host, int(port)), PATIENCE))

    def test_a_port_in_use_is_an_error(self):
        self.serve()
        second = subprocess.run(["grove-server", "--in-memory", "--listen", "127.0.0.1:0", "--http",
                                 self.address], capture_output=True, text=True, timeout=PATIENCE,
                                **self.place)
        self.assertEqual((second.returncode, second.stdout), (1, ""))
        self.assertIn(f"{self.address}: the port is in use", second.stderr)

    def test_a_request_without_end_is_cut_off(self):
        self.serve()
        for beginning, filler in [(b"GET /", b"x" * 1000),
                                  (b"GET / HTTP/1.1\r\nLong: ", b"x" * 1000),
                                  (b"GET / HTTP/1.1\r\n", b"Many: " + b"x" * 1000 + b"\r\n"),
                                  (b"PUT / HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n",
                                   b"x" * 1000)]:
            with self.assertRaises(ConnectionError, msg=beginning):
                self.connect().sendall(beginning + filler * 40_000)

    def test_headers_may_take_64_kib(self):
        self.serve()
        for size, status in [(64 << 10, b"200"), ((64 << 10) + 1, b"431")]:
            head = b"GET / HTTP/1.1\r\nHost: localhost\r\n" + b"A: %s\r\n" % (b"x" * 995) * 65
            client = self.connect()
            client.sendall((head + b"B: ").ljust(size - 4, b"x") + b"\r\n\r\n")
            self.assertEqual(client.recv(12).split()[1], status)

    def trickle(self, clients):
        """Sends each a byte ten times a second, until the test ends."""
        def send():
            while not ended.wait(0.1):
                for client in clients:
                    with contextlib.suppress(OSError):
                        client.send(b"x")

        ended = threading.Event()
        thread = threading.Thread(target=send)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(ended.set)

    def test_a_crowd_that_trickles_its_requests_cannot_keep_others_out(self):
        self.serve()
        self.trickle([self.connect() for _ in range(100)])
        self.assertEqual(self.request("/metrics").status, 200)

    def test_a_tls_handshake_that_trickles_is_cut_off(self):
        self.serve_securely()
        slow = self.connect()
        slow.sendall(b"\x16\x03\x01\x3f\xff")  # The start of a record of 16 kB.
        self.trickle([slow])
        self.assertTrue(select.select([slow], [], [], PATIENCE)[0])

    def test_a_client_that_dawdles_holds_up_neither_others_nor_the_exit(self):
        self.serve()
        slow = self.connect()
        slow.sendall(b"GET /metrics HTTP/1.1\r\n")
        self.assertEqual(self.request("/metrics").status, 200)
        self.server.process.terminate()
        for _ in range(10 * PATIENCE):
            try:
                slow.sendall(b"More: to come\r\n")
                self.server.process.wait(0.1)
            except subprocess.TimeoutExpired:
                continue
            except OSError:
                self.server.process.wait(PATIENCE)
            break
        self.assertEqual(self.server.process.poll(), 0)
