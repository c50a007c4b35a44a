#include "server/fleet/station/course.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "server/fleet/values/convert.h"

namespace grove::fleet::course {
namespace {

using Json = nlohmann::json;

// These keep short the time that a step takes on the thread that sends halts.
constexpr size_t kLargestValue = size_t{4} << 10;
constexpr size_t kMostValueBytes = size_t{32} << 10;
constexpr size_t kMostParts = 2048;

constexpr std::array kKindNames = {"none", "condition", "action", "instant", "query", "prompt"};
constexpr std::array kTickNames = {"root", "once", "continue", "drop", "timers"};

const char* NameOf(LeafKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// The JSON of one step.
class Draft {
 public:
  explicit Draft(const engine::Tree& tree) : tree_(tree), program_(tree.program()) {}

  Json& operator[](const char* field) { return json_[field]; }
  void Doubt(std::string reason) { doubts_.insert(std::move(reason)); }

  void Add(const Origin& origin, Time now) {
    if (origin.restart) json_["restart"] = true;
    Json& state = json_["state"] = Json::object();
    for (const auto& [leaf, kind] : origin.snapshot.leaf_kinds) state["kinds"][leaf] = NameOf(kind);
    for (const engine::Snapshot::Node& node : origin.snapshot.nodes) {
      state["nodes"][node.path] = Progress(node, now);
    }
    for (const engine::Snapshot::Entry& entry : origin.snapshot.entries) {
      Json& out = state["entries"].emplace_back(Json{{"scope", entry.scope}, {"key", entry.key}});
      if (entry.value) out["value"] = Keep(entry.key, *entry.value);
    }
  }

  void Add(const Write& write) {
    const std::string key(tree_.slot_key(write.slot));
    const NodeId scope = tree_.slot_scope(write.slot);
    if (!write.value) return json_["expire"].push_back(key);
    Json& values = scope == kNoNode ? json_["set"] : json_["set_in"][program_.PathOf(scope)];
    values[key] = Keep(key, *write.value);
  }

  void Add(const Result& result) {
    Json out = {{"leaf", program_.node(result.node).type},
                {"node", program_.PathOf(result.node)},
                {"status", StatusName(result.answer.status)}};
    for (const auto& [port, value] : result.answer.outputs) {
      if (tree_.BoundSlot(result.node, port) != kNoSlot) out["outputs"][port] = Keep(port, value);
    }
    json_["results"].push_back(std::move(out));
  }

  void Add(const Call& call) {
    Json out = {{call.inputs ? "start" : "halt", program_.node(call.node).type}};
    if (call.inputs) {
      for (const auto& [port, value] : *call.inputs) out["inputs"][port] = Keep(port, value);
    }
    json_["expect"]["calls"].push_back(std::move(out));
  }

  void Add(const Operation& operation) {
    using End = engine::TickResult::End;
    if (operation.kind == Operation::Kind::kHalt) {
      json_["halt"] = true;
      json_["expect"]["status"] = StatusName(NodeStatus::kIdle);
    } else if (operation.kind != Operation::Kind::kTick) {
      json_["tick"] = kTickNames.at(static_cast<size_t>(operation.kind));
    }
    if (!operation.result) return;
    if (operation.result->end == End::kStopped) Doubt("it stopped at a breakpoint");
    if (operation.result->end == End::kFault) {
      json_["expect"]["fault"] = true;
    } else if (operation.result->end == End::kWaiting) {
      json_["wait_at"] = program_.node(operation.waiting_at).type;
    } else {
      json_["expect"]["status"] = StatusName(operation.result->status);
    }
  }

  std::string Finish() && {
    if (!doubts_.empty()) json_["inexact"] = doubts_;
    return Dump(json_);
  }

  std::string TextOf(const Value& value) { return Dump(Keep("", value)); }

 private:
  Json Progress(const engine::Snapshot::Node& node, Time now) {
    Json out = {{"status", StatusName(node.status)}};
    if (node.result != NodeStatus::kIdle) out["result"] = StatusName(node.result);
    for (const auto& [port, value] : node.outputs) out["outputs"][port] = Keep(port, value);
    for (const auto& [name, count] : node.counters) {
      out["counters"][name] = name == "deadline" ? count - now.time_since_epoch().count() : count;
    }
    for (const auto& [name, value] : node.values) {
      out["values"].push_back(Json::array({name, Keep(name, value)}));
    }
    return out;
  }

  // The value, or a text that stands in for it.
  Json Keep(std::string_view name, const Value& value) {
    const size_t bytes = value.byte_size();
    if (bytes <= kLargestValue && (value.identity() == nullptr || bytes <= room_)) {
      room_ -= std::min(bytes, room_);
      return Whole(value);
    }
    Doubt(fmt::format("a value of {} was too large to record", name));
    return fmt::format("(left out: {} bytes)", bytes);
  }

  Json Whole(const Value& value) {
    if (value.kind() == Value::Kind::kBool) return value.boolean();
    if (value.kind() == Value::Kind::kText) return value.text();
    if (value.kind() == Value::Kind::kNumber) {
      if (!std::isfinite(value.number())) Doubt("a number was not finite");
      return value.number();
    }
    Json out;
    if (value.kind() == Value::Kind::kList) {
      out = Json::array();
      for (const Value& item : value.items()) out.push_back(Whole(item));
    } else if (value.kind() == Value::Kind::kObject) {
      out = Json::object();
      for (const auto& [name, field] : value.fields()) out[name] = Whole(field);
    }
    return out;
  }

  const engine::Tree& tree_;
  const engine::Program& program_;
  Json json_;
  std::set<std::string> doubts_;
  size_t room_ = kMostValueBytes;
};

size_t PartsOf(const Step& step) {
  size_t parts = step.writes.size() + step.items.size();
  if (step.origin == nullptr) return parts;
  const engine::Snapshot& snapshot = step.origin->snapshot;
  return parts + snapshot.nodes.size() + snapshot.entries.size() + snapshot.leaf_kinds.size();
}

}  // namespace

std::optional<std::string> StepWriter::ToJson(const Step& step) {
  constexpr size_t kGrantsKept = 16;
  if (PartsOf(step) > kMostParts) return std::nullopt;
  Draft draft(tree_);
  draft["n"] = step.number;
  if (step.advance > Duration::zero()) {
    draft["advance_ms"] = std::chrono::duration<double, std::milli>(step.advance).count();
  }
  const auto& operation = std::get<Operation>(step.items.back());
  if (step.origin != nullptr) draft.Add(*step.origin, operation.now);
  for (const Write& write : step.writes) draft.Add(write);

  std::map<engine::LeafId, LeafKind> offered;
  std::map<std::string_view, bool> granted;
  for (const Item& item : step.items) {
    if (const auto* result = std::get_if<Result>(&item)) {
      draft.Add(*result);
    } else if (const auto* call = std::get_if<Call>(&item)) {
      draft.Add(*call);
    } else if (const auto* offer = std::get_if<Offer>(&item)) {
      if (offered.emplace(offer->leaf, offer->kind).first->second == offer->kind) continue;
      draft.Doubt("a leaf was both offered and not within one tick");
    } else if (const auto* grant = std::get_if<Grant>(&item)) {
      if (!grant->granted) {
        draft.Doubt("the server refused a resource");
      } else if (granted.emplace(grant->resource, *grant->granted).first->second !=
                 grant->granted) {
        draft.Doubt("a resource was both free and busy within one tick");
      }
    }
  }
  draft.Add(operation);

  offers_.resize(tree_.program().leaves().size());
  for (const auto& [leaf, kind] : offered) {
    if (std::exchange(offers_[leaf], kind) == kind) continue;
    draft["offers"][tree_.program().leaves()[leaf].name] = NameOf(kind);
  }
  for (const auto& [resource, free] : granted) {
    const auto known = std::ranges::find(grants_, resource, &Grant::resource);
    if (known != grants_.end() && std::exchange(known->granted, free) == free) continue;
    if (known == grants_.end() && grants_.size() < kGrantsKept) {
      grants_.push_back({std::string(resource), free});
    }
    draft["resources"][std::string(resource)] = free ? "free" : "busy";
  }
  return std::move(draft).Finish();
}

void StepWriter::NoteChanges(std::span<const SlotId> written, v1::Event::Changes& out) {
  shown_.resize(tree_.program().node_count());
  for (NodeId node = 0; node < shown_.size() && out.node_ids().size() < int{kMostParts}; ++node) {
    const NodeStatus status = tree_.shown(node);
    if (std::exchange(shown_[node], static_cast<char>(status)) == static_cast<char>(status))
      continue;
    out.add_node_ids(node);
    out.add_statuses(ToProto(status));
  }
  Draft draft(tree_);
  for (const SlotId slot : written) {
    v1::Event::Changes::Write& write = *out.add_writes();
    write.set_key(std::string(tree_.slot_key(slot)));
    if (tree_.slot_scope(slot) != kNoNode) write.set_subtree_node_id(tree_.slot_scope(slot));
    if (const Value* value = tree_.Get(slot)) write.set_json(draft.TextOf(*value));
  }
}

std::string StepWriter::Cut(uint32_t number) { return Json{{"n", number}, {"cut", true}}.dump(); }

}  // namespace grove::fleet::course
