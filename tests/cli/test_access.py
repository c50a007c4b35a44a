import subprocess

from programs import ProgramTest


class AccessTest(ProgramTest):
    def certify(self, name):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1",
                        "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1",
                        "-keyout", f"{name}.key", "-out", f"{name}.pem"],
                       check=True, capture_output=True, **self.place)

    def test_mutual_tls_and_tokens_come_from_options_or_the_environment(self):
        self.certify("server")
        self.certify("client")
        (self.directory / "tokens").write_text("viewer eve viewer-token-0123456789\n")
        self.start_server("--in-memory", "--tls-cert", "server.pem", "--tls-key", "server.key",
                          "--tls-client-ca", "client.pem", "--tokens", "tokens")
        tls = ["--ca", "server.pem", "--cert", "client.pem", "--key", "client.key"]
        self.grove("health", "--ca", "server.pem", code=4)
        self.assertEqual(self.grove("health", *tls), "SERVING\n")
        self.grove("list", *tls, code=3)
        self.assertIn("UNAUTHENTICATED", self.errors)
        self.grove("list", *tls, "--token", "viewer-token-0123456789")

        self.environment.update(GROVE_CA="server.pem", GROVE_CERT="client.pem",
                                GROVE_KEY="client.key", GROVE_TOKEN="viewer-token-0123456789")
        self.grove("list")
        self.assertNotIn("viewer-token", self.grove("--help"))
        self.grove("halt", "r1", code=3)
        self.assertIn("PERMISSION_DENIED", self.errors)
