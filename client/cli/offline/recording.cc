#include "client/cli/offline/recording.h"

#include <algorithm>
#include <cmath>

#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::NodeStatus;
using engine::Snapshot;
using engine::internal::Cat;

// The texts in the object `name`, by key.
std::map<std::string, std::string> TextsByKey(const Json& json, const char* name,
                                              FieldReader& reader) {
  std::map<std::string, std::string> texts;
  const Json object = reader.Field(json, name, Json::object());
  for (const auto& field : object.items()) {
    texts[field.key()] = reader.Field(object, field.key().c_str(), "");
  }
  return texts;
}

NodeStatus RunningOrResult(const std::string& text, FieldReader& reader) {
  return text == "RUNNING" ? NodeStatus::kRunning : reader.Result(text);
}

Snapshot::Node ReadProgress(const std::string& path, const Json& json, FieldReader& reader) {
  constexpr double kLargestCounter = 4e18;
  reader.CheckFields(json, "a node's state", {"status", "result", "outputs", "counters", "values"});
  Snapshot::Node node{.path = path, .outputs = reader.Values(json, "outputs")};
  const std::string status = reader.Field(json, "status", "IDLE");
  if (status != "IDLE") node.status = RunningOrResult(status, reader);
  if (json.contains("result")) node.result = reader.Result(reader.Field(json, "result", ""));
  const Json counters = reader.Field(json, "counters", Json::object());
  for (const auto& counter : counters.items()) {
    const Json& count = counter.value();
    if (count.is_number_integer() && std::abs(count.get<double>()) <= kLargestCounter) {
      node.counters.emplace_back(counter.key(), count);
    } else {
      reader.Refuse("a counter must be a whole number, of at most 4e18");
    }
  }
  for (const Json& pair : reader.Field(json, "values", Json::array())) {
    if (pair.is_array() && pair.size() == 2 && pair[0].is_string()) {
      node.values.emplace_back(pair[0], ToValue(pair[1]));
    } else {
      reader.Refuse("each of a node's values must be a name and a value");
    }
  }
  return node;
}

Snapshot ReadState(const Json& json, FieldReader& reader) {
  reader.CheckFields(json, "a state", {"kinds", "nodes", "entries"});
  Snapshot snapshot;
  for (const auto& [leaf, kind] : TextsByKey(json, "kinds", reader)) {
    snapshot.leaf_kinds.emplace_back(leaf, reader.Kind(kind));
  }
  const Json nodes = reader.Field(json, "nodes", Json::object());
  for (const auto& node : nodes.items()) {
    snapshot.nodes.push_back(ReadProgress(node.key(), node.value(), reader));
  }
  for (const Json& entry : reader.Field(json, "entries", Json::array())) {
    reader.CheckFields(entry, "an entry", {"scope", "key", "value"});
    snapshot.entries.push_back(
        {reader.Field(entry, "scope", ""), reader.Field(entry, "key", ""),
         entry.contains("value") ? std::optional(ToValue(entry["value"])) : std::nullopt});
  }
  return snapshot;
}

}  // namespace

std::optional<Replay> ReadReplay(const Json& scenario, FieldReader& reader) {
  if (!scenario.contains("replay")) return std::nullopt;
  const Json json = reader.Field(scenario, "replay", Json::object());
  reader.CheckFields(json, "replay", {"revision", "fingerprint", "inexact"});
  for (const std::string& reason : reader.Texts(json, "inexact")) {
    reader.Warn(Cat("the replay is not exact: ", reason));
  }
  return Replay{reader.Field(json, "fingerprint", "")};
}

RecordedStep ReadRecorded(const Json& step, FieldReader& reader) {
  constexpr std::array<std::string_view, 5> kTicks = {"root", "once", "continue", "drop", "timers"};
  RecordedStep recorded{.wait_at = reader.Field(step, "wait_at", "")};
  if (step.contains("state")) recorded.state = ReadState(step["state"], reader);
  const Json scopes = reader.Field(step, "set_in", Json::object());
  for (const auto& scope : scopes.items()) {
    recorded.set_in[scope.key()] = reader.Values(scopes, scope.key().c_str());
  }
  for (const auto& [leaf, kind] : TextsByKey(step, "offers", reader)) {
    recorded.offers[leaf] = kind == "none" ? engine::LeafKind::kUnbound : reader.Kind(kind);
  }
  for (const Json& result : reader.Field(step, "results", Json::array())) {
    reader.CheckFields(result, "a result", {"leaf", "node", "status", "outputs"});
    if (!result.contains("leaf")) reader.Refuse("a result needs a leaf");
    recorded.results.push_back({reader.Field(result, "leaf", ""),
                                reader.Field(result, "node", ""),
                                {RunningOrResult(reader.Field(result, "status", "SUCCESS"), reader),
                                 reader.Values(result, "outputs")}});
  }
  const std::string name = reader.Field(step, "tick", "root");
  const auto* const tick = std::find(kTicks.begin(), kTicks.end(), name);
  if (tick == kTicks.end()) {
    reader.Refuse("tick is root, once, continue, drop or timers");
  } else {
    recorded.tick = static_cast<RecordedStep::Tick>(tick - kTicks.begin());
  }
  return recorded;
}

std::string Fingerprint(const engine::Program& program) {
  // FNV-1a: cases outlive a release, and std::hash need not.
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](std::string_view text) {
    for (const char byte : Cat(text, "\n")) {
      hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
    }
  };
  for (engine::NodeId id = 0; id < program.node_count(); ++id) {
    const engine::NodeInfo node = program.node(id);
    add(Cat(node.parent, node.type));
    for (const auto& [name, value] : node.attributes) add(Cat(name, "=", value));
  }
  return std::to_string(hash);
}

}  // namespace grove::cli
