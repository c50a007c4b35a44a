"""Both versions of gRPC's reflection, as grpcurl and a Python client use them."""

import base64
import json
import os
import queue
import shutil
import subprocess
import unittest

import grpc
from google.protobuf import descriptor_pb2

from programs import PATIENCE, ProgramTest, eventually

VERSIONS = ("v1", "v1alpha")
SERVICES = {"grove.v1.TreeService", "grove.v1.RobotService", "grpc.health.v1.Health",
            "grpc.reflection.v1.ServerReflection", "grpc.reflection.v1alpha.ServerReflection"}
LIST_SERVICES = b"\x3a\x00"  # A request with only that field set.


def method(version):
    return f"grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"


@unittest.skipUnless(shutil.which("grpcurl") or os.environ.get("CI"), "grpcurl is not installed")
class ReflectionTest(ProgramTest):
    def setUp(self):
        super().setUp()
        (self.directory / "tokens").write_text("viewer eve viewer-token-0123456789\n")
        self.start_server("--in-memory", "--tokens", "tokens")  # No test here sends the token.
        self.address = self.environment["GROVE_SERVER"]

    def ask(self, version, *requests):
        """Returns the answers to `requests`, all sent on one stream."""
        output = subprocess.check_output(
            ["grpcurl", "-plaintext", "-d", "@", self.address, method(version)], text=True,
            input="\n".join(map(json.dumps, requests)), timeout=PATIENCE, **self.place)
        return json.loads("[" + output.replace("\n}\n{", "},{") + "]")

    def test_each_version_lists_the_services(self):
        for version in VERSIONS:
            [answer] = self.ask(version, {"list_services": ""})
            self.assertCountEqual(
                [service["name"] for service in answer["list_services_response"]["service"]],
                SERVICES)

    def test_a_file_comes_first_and_with_all_that_it_imports(self):
        name = "grove/v1/tree_service.proto"
        for version in VERSIONS:
            answers = self.ask(version, {"file_by_filename": name},
                               {"file_containing_symbol": "grove.v1.TreeService.Halt"},
                               {"file_containing_symbol": "grove.v1.TickRequest"})
            self.assertEqual(len(answers), 3)
            for answer in answers:
                files = [descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(text))
                         for text in answer["file_descriptor_response"]["file_descriptor_proto"]]
                self.assertCountEqual([file.name for file in files[1:]],
                                      {path for file in files for path in file.dependency})
                self.assertEqual(files[0].name, name)

    def test_what_is_not_in_the_api_is_not_found_and_the_stream_goes_on(self):
        *refusals, last = self.ask(
            "v1", {"file_by_filename": "server/store/stored.proto"},
            {"file_containing_symbol": "grove.v1.Nothing"},
            {"all_extension_numbers_of_type": "grove.v1.Nothing"},
            {"file_containing_extension": {"containing_type": "grove.v1.Tree"}},
            {"all_extension_numbers_of_type": "grove.v1.Tree"})
        self.assertEqual([refusal["error_response"]["error_code"] for refusal in refusals],
                         [grpc.StatusCode.NOT_FOUND.value[0]] * 4)
        self.assertEqual(last["all_extension_numbers_response"],
                         {"base_type_name": "grove.v1.Tree"})

    def test_the_versions_share_a_limit_of_64_streams(self):
        channel = self.enterContext(grpc.insecure_channel(self.address))

        def is_answered(version):
            requests = queue.Queue()
            requests.put(LIST_SERVICES)
            self.addCleanup(requests.put, None)
            calls.append(channel.stream_stream("/" + method(version))(iter(requests.get, None)))
            try:
                return b"grove.v1.TreeService" in next(calls[-1])
            except grpc.RpcError as error:
                self.assertEqual(error.code(), grpc.StatusCode.RESOURCE_EXHAUSTED)
                return False

        calls = []
        self.assertTrue(all(is_answered(version) for version in VERSIONS * 32))
        self.assertFalse(any(is_answered(version) for version in VERSIONS))
        calls[0].cancel()
        eventually(lambda: is_answered("v1alpha"))
