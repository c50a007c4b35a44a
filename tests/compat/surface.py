"""What users can name or see, in forms that two releases can be compared in."""

import dataclasses
import enum
import inspect
import re
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from google.protobuf import descriptor_pb2, json_format
from programs import BIN, PATIENCE

import grove

RELEASE = Path(__file__).resolve().parent / "release-0.1"
ROUTES = ["/", "/metrics", "/internal/fleet", "/internal/tree?id=r", "/internal/nodes?id=r"]
# They follow the clock, or tell only of the time since the server started.
PASSING = {"since", "age", "expiresIn", "lastTickTime", "events"}


def descriptors(source):
    """The FileDescriptorSet of a source tree's API and stored rows."""
    protos = sorted([*source.glob("proto/grove/**/*.proto"), *source.glob("server/**/*.proto")])
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run(["protoc", f"-I{source}/proto", f"-I{source}", f"-o{output.name}", *protos],
                       check=True)
        return descriptor_pb2.FileDescriptorSet.FromString(output.read())


def protocol_facts(descriptor_set):
    """A line for each thing that a program or a stored row can depend on."""
    def of_enums(scope, enums):
        return {f"value {scope}.{each.name}.{value.name} = {value.number}"
                for each in enums for value in each.value}

    def of_messages(scope, messages):
        for message in messages:
            name = f"{scope}.{message.name}"
            yield f"message {name}"
            for field in message.field:
                oneof = field.HasField("oneof_index") and message.oneof_decl[field.oneof_index].name
                yield (f"field {name}.{field.name} = {field.number}: "
                       f"{field.Label.Name(field.label)} {field.Type.Name(field.type)} "
                       f"{field.type_name} json={field.json_name} oneof={oneof}")
            yield from of_enums(name, message.enum_type)
            yield from of_messages(name, message.nested_type)

    facts = set()
    for file in descriptor_set.file:
        facts |= {f"file {file.name}", *of_messages(file.package, file.message_type),
                  *of_enums(file.package, file.enum_type)}
        facts |= {f"rpc {file.package}.{service.name}.{rpc.name}"
                  f"({'stream ' * rpc.client_streaming}{rpc.input_type}) "
                  f"{'stream ' * rpc.server_streaming}{rpc.output_type}"
                  for service in file.service for rpc in service.method}
    return facts


def command_facts(program, *command):
    """A line for each flag, with whether it takes a value, and for each subcommand."""
    text = subprocess.run([BIN / program, *command, "--help"], check=True, capture_output=True,
                          text=True).stdout
    name = " ".join([program, *command])
    facts = {name}
    # CLI11 2.5 and later set short and long flags in two columns.
    text = re.sub(r"^(?:  (-\w,) +| {10})--", r"  \1--", text, flags=re.M)
    for flags, value in re.findall(r"^  (-\S+)( (?!Excludes|Needs)[^\s\[])?", text, re.M):
        facts |= {f"{name} {flag}{' VALUE' * bool(value)}" for flag in flags.split(",")}
    if not command and "SUBCOMMAND" in text:
        for subcommand in re.findall(r"^  ([a-z][\w-]*)  ", text, re.M):
            facts |= command_facts(program, subcommand)
    return facts


def http_facts(test):
    """A line for each route that answers, each metric, and each of their series."""
    server = test.start("grove-server", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0",
                        "--data-dir", "http-data", "--log-level", "error")
    url = server.line_with("dashboard on").split()[-1]
    test.environment["GROVE_SERVER"] = server.line_with("listening on").split()[-1]
    test.load("r", "<AlwaysSuccess/>")
    facts = set()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for route in ROUTES:
        with opener.open(url + route, timeout=PATIENCE) as response:
            facts.add(f"GET {route} {response.headers.get_content_type()}")
            if route == "/metrics":
                text = response.read().decode()
                facts |= {f"metric {each}" for each in re.findall(r"^# TYPE (.*)", text, re.M)}
                facts |= {f"series {each}" for each in re.findall(r"^(\w\S*) ", text, re.M)
                          if "le=" not in each}
    return facts


def python_facts(package=grove):
    """A line for each public name. A function has one for each way to pass each parameter."""
    def of_function(name, function):
        parameters = inspect.signature(function).parameters.values()
        required = [each.name for each in parameters if each.default is each.empty
                    and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        yield f"{name} requires ({', '.join(required)})"
        # A parameter that was required may become optional.
        positional = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
        for count in range(1, len(positional) + 1):
            if set(required) < set(positional[:count]):
                yield f"{name} requires ({', '.join(positional[:count])})"
        for index, each in enumerate(parameters):
            if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
                yield f"{name} takes {each.name} at {index}"
            if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD):
                yield f"{name} takes {each.name} by name"
            if each.default is not each.empty and type(each.default) is not object:
                yield f"{name} defaults {each.name} to {each.default!r}"

    facts = {f"grove.v1.{name}" for name in dir(package.v1) if not name.startswith("_")
             and "_dot_" not in name}
    for name in package.__all__:
        thing = getattr(package, name)
        facts.add(name)
        if inspect.isfunction(thing):
            facts.update(of_function(name, thing))
        if not inspect.isclass(thing):
            continue
        facts |= {f"{name} is a {base.__name__}" for base in thing.__mro__[1:]}
        if issubclass(thing, enum.Enum):
            facts |= {f"{name}.{each.name} = {each.value!r}" for each in thing}
            continue
        if dataclasses.is_dataclass(thing):
            facts |= {f"{name}.{field.name}" for field in dataclasses.fields(thing)}
        for member, value in inspect.getmembers(thing):
            # Only the SDK makes an ActionContext.
            special = member in ("__init__", "__enter__", "__exit__") and name != "ActionContext"
            if special or not member.startswith("_"):
                facts.add(f"{name}.{member}")
                if inspect.isfunction(value) or inspect.ismethod(value):
                    facts.update(of_function(f"{name}.{member}", value))
    return facts


def shown_state(controller, tree_ids):
    """What the API shows of these trees and the Pauses, as JSON."""
    def lasting(value):
        if isinstance(value, dict):
            wording = {"message"} if "kind" in value else set()
            return {key: lasting(each) for key, each in value.items()
                    if key not in PASSING | wording}
        return [lasting(each) for each in value] if isinstance(value, list) else value

    def plain(message):
        # The option that prints default values has had two names, in one place.
        return json_format.MessageToDict(message, True)

    return {"holds": [plain(hold) for hold in controller.list_holds()], **{tree_id: lasting({
        "tree": plain(controller.get_tree(tree_id)),
        "blackboard": plain(controller.get_blackboard(tree_id)),
        "runs": [plain(run) for run in controller.list_runs(tree_id)],
    }) for tree_id in tree_ids}}


def differences(then, now, path=""):
    """Yields where the JSON `now` does not say what `then` did. Its objects may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "nothing"), f"{path}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now)):
            yield from differences(*pair, f"{path}/{index}")
    elif then != now:
        yield f"{path}: was {then!r:.500}, is {now!r:.500}"
