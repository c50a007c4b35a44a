"""Whatever a user of the release could name is still there, and means the same."""

import types
import unittest

import surface
from google.protobuf import descriptor_pb2
from programs import SOURCE, ProgramTest

import grove


def released(name):
    return set((surface.RELEASE / f"{name}.txt").read_text().splitlines())


def named(items, name):
    return next(each for each in items if each.name == name)


class ProtocolTest(unittest.TestCase):
    def setUp(self):
        self.today = surface.descriptors(SOURCE)

    def lost(self, descriptors):
        release = descriptor_pb2.FileDescriptorSet.FromString(
            (surface.RELEASE / "descriptors.binpb").read_bytes())
        return sorted(surface.protocol_facts(release) - surface.protocol_facts(descriptors))

    def test_the_api_and_the_stored_rows_have_only_grown(self):
        self.assertEqual(self.lost(self.today), [])

    def test_each_kind_of_break_is_caught(self):
        def message(name):
            return named([each for file in broken.file for each in file.message_type], name)

        def wait():
            return named(message("HaltRequest").field, "wait")

        def service():
            return named(broken.file, "grove/v1/tree_service.proto").service[0]

        for expected, spoil in [
            ("HaltRequest.wait", lambda: setattr(wait(), "number", 99)),
            ("HaltRequest.wait", lambda: setattr(wait(), "name", "patience")),
            ("HaltRequest.wait", lambda: setattr(wait(), "type_name", ".grove.v1.Error")),
            ("HaltRequest.wait", lambda: setattr(wait(), "label", wait().LABEL_REPEATED)),
            ("HaltRequest.wait", lambda: message("HaltRequest").field.remove(wait())),
            ("ListHoldsRequest", lambda: setattr(message("ListHoldsRequest"), "name", "Other")),
            ("Report.State.RUNNING",
             lambda: setattr(message("Report").enum_type[0].value[1], "number", 99)),
            ("stored.Clock.now_at", lambda: setattr(message("Clock").field[0], "type", 18)),
            ("TreeService.LoadTree", lambda: service().method.pop(0)),
            ("TreeService.Watch",
             lambda: setattr(named(service().method, "Watch"), "server_streaming", False)),
        ]:
            broken = descriptor_pb2.FileDescriptorSet.FromString(self.today.SerializeToString())
            spoil()
            self.assertIn(expected, " ".join(self.lost(broken)))


class NamesTest(ProgramTest):
    def test_commands_and_flags(self):
        today = surface.command_facts("grove") | surface.command_facts("grove-server")
        self.assertEqual(released("commands") - today, set())

    def test_routes_and_metrics(self):
        self.assertEqual(released("http") - surface.http_facts(self), set())

    def test_python_names_and_signatures(self):
        self.assertEqual(released("python") - surface.python_facts(), set())

    def test_a_python_signature_may_gain_only_what_is_optional(self):
        def lost(run):
            controller = type("Controller", (grove.Controller,), {"run": run})
            package = types.SimpleNamespace(**{**vars(grove), "Controller": controller})
            return released("python") - surface.python_facts(package)

        self.assertFalse(lost(lambda self, tree_id, run_id="", values=None, *, period=None, x=0: 0))
        self.assertTrue(lost(lambda self, tree_id, run_id="", values=None, *, period=None, x: 0))
        self.assertTrue(lost(lambda self, tree_id, values=None, run_id="", *, period=None: 0))
        self.assertTrue(lost(lambda self, tree_id, run_id="", values=None, *, period=1: 0))
