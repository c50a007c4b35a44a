#include "server/fleet/station/course.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "server/fleet/station/json_text.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::course {
namespace {

// These keep short the time that a step takes on the thread that sends halts.
constexpr size_t kLargestValue = size_t{4} << 10;
constexpr size_t kMostValueBytes = size_t{32} << 10;
constexpr size_t kMostParts = 2048;

constexpr std::array kKindNames = {"none", "condition", "action", "instant", "query", "prompt"};
constexpr std::array kTickNames = {"root", "once", "continue", "drop", "timers"};

const char* NameOf(LeafKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

// The JSON of one step.
class Draft {
 public:
  explicit Draft(const engine::Tree& tree) : tree_(tree), program_(tree.program()) {}

  JsonText& json() { return json_; }
  void Doubt(std::string reason) { doubts_.insert(std::move(reason)); }

  void AddOrigin(const Origin& origin, Time now) {
    const engine::Snapshot& snapshot = origin.snapshot;
    if (origin.restart) json_["restart"].Literal("true");
    json_["state"].Object([&] {
      json_.ObjectIfAny("kinds", [&] {
        for (const auto& leaf : snapshot.leaf_kinds) json_[leaf.first].Text(NameOf(leaf.second));
      });
      json_.ObjectIfAny("nodes", [&] {
        for (const engine::Snapshot::Node& node : snapshot.nodes) {
          json_[node.path].Object([&] { AddProgress(node, now); });
        }
      });
      json_.ListIfAny("entries", [&] {
        for (const engine::Snapshot::Entry& entry : snapshot.entries) {
          json_.Object([&] { AddEntry(entry); });
        }
      });
    });
  }

  void AddWrites(std::span<const Write> writes) {
    std::map<NodeId, std::map<std::string_view, const Value*>> by_scope;
    json_.ListIfAny("expire", [&] {
      for (const Write& write : writes) {
        const std::string_view key = tree_.slot_key(write.slot);
        if (write.value) {
          by_scope[tree_.slot_scope(write.slot)][key] = &*write.value;
        } else {
          json_.Text(key);
        }
      }
    });
    const auto add = [&](NodeId scope) {
      for (const auto& [key, value] : by_scope[scope]) AddMember(key, *value);
    };
    json_.ObjectIfAny("set", [&] { add(kNoNode); });
    json_.ObjectIfAny("set_in", [&] {
      for (const auto& scope : by_scope) {
        if (scope.first == kNoNode) continue;
        json_[program_.PathOf(scope.first)].Object([&] { add(scope.first); });
      }
    });
  }

  // The last is the Operation.
  void AddItems(std::span<const Item> items) {
    const auto& operation = std::get<Operation>(items.back());
    json_.ListIfAny("results", [&] { AddEach<Result>(items); });
    json_.ObjectIfAny("expect", [&] {
      json_.ListIfAny("calls", [&] { AddEach<Call>(items); });
      AddOutcome(operation);
    });
    if (operation.kind == Operation::Kind::kHalt) {
      json_["halt"].Literal("true");
    } else if (operation.kind != Operation::Kind::kTick) {
      json_["tick"].Text(kTickNames.at(static_cast<size_t>(operation.kind)));
    }
    if (operation.result && operation.result->end == End::kWaiting) {
      json_["wait_at"].Text(program_.node(operation.waiting_at).type);
    }
  }

  void AddDoubts() {
    json_.ListIfAny("inexact", [&] {
      for (const std::string& doubt : doubts_) json_.Text(doubt);
    });
  }

  // The value, or a text that stands in for it.
  void AddValue(std::string_view name, const Value& value) {
    const size_t bytes = value.byte_size();
    if (bytes <= kLargestValue && (value.identity() == nullptr || bytes <= room_)) {
      room_ -= std::min(bytes, room_);
      return AddWhole(value);
    }
    Doubt(fmt::format("a value of {} was too large to record", name));
    json_.Text(fmt::format("(left out: {} bytes)", bytes));
  }

 private:
  using End = engine::TickResult::End;

  template <typename Part>
  void AddEach(std::span<const Item> items) {
    for (const Item& item : items) {
      if (const auto* part = std::get_if<Part>(&item)) json_.Object([&] { Add(*part); });
    }
  }

  void Add(const Result& result) {
    json_["leaf"].Text(program_.node(result.node).type);
    json_["node"].Text(program_.PathOf(result.node));
    json_["status"].Text(StatusName(result.answer.status));
    json_.ObjectIfAny("outputs", [&] {
      for (const auto& [port, value] : result.answer.outputs) {
        if (tree_.BoundSlot(result.node, port) != kNoSlot) AddMember(port, value);
      }
    });
  }

  void Add(const Call& call) {
    json_[call.inputs ? "start" : "halt"].Text(program_.node(call.node).type);
    if (call.inputs) AddPorts("inputs", *call.inputs);
  }

  void AddOutcome(const Operation& operation) {
    if (operation.kind == Operation::Kind::kHalt) {
      json_["status"].Text(StatusName(NodeStatus::kIdle));
    }
    if (!operation.result || operation.result->end == End::kWaiting) return;
    if (operation.result->end == End::kStopped) Doubt("it stopped at a breakpoint");
    if (operation.result->end == End::kFault) return json_["fault"].Literal("true");
    json_["status"].Text(StatusName(operation.result->status));
  }

  void AddEntry(const engine::Snapshot::Entry& entry) {
    json_["scope"].Text(entry.scope);
    json_["key"].Text(entry.key);
    if (!entry.value) return;
    json_["value"];
    AddValue(entry.key, *entry.value);
  }

  void AddProgress(const engine::Snapshot::Node& node, Time now) {
    json_["status"].Text(StatusName(node.status));
    if (node.result != NodeStatus::kIdle) json_["result"].Text(StatusName(node.result));
    AddPorts("outputs", node.outputs);
    json_.ObjectIfAny("counters", [&] {
      for (const auto& [name, count] : node.counters) {
        const int64_t origin = name == "deadline" ? now.time_since_epoch().count() : 0;
        json_[name].Literal(std::to_string(count - origin));
      }
    });
    json_.ListIfAny("values", [&] {
      for (const auto& named : node.values) {
        json_.List([&] {
          json_.Text(named.first);
          AddValue(named.first, named.second);
        });
      }
    });
  }

  void AddPorts(std::string_view key, const PortValues& ports) {
    json_.ObjectIfAny(key, [&] {
      for (const auto& [port, value] : ports) AddMember(port, value);
    });
  }

  void AddMember(std::string_view name, const Value& value) {
    json_[name];
    AddValue(name, value);
  }

  void AddWhole(const Value& value) {
    switch (value.kind()) {
      case Value::Kind::kNull:
        return json_.Literal("null");
      case Value::Kind::kBool:
        return json_.Literal(value.boolean() ? "true" : "false");
      case Value::Kind::kNumber:
        if (!std::isfinite(value.number())) Doubt("a number was not finite");
        return json_.Number(value.number());
      case Value::Kind::kText:
        return json_.Text(value.text());
      case Value::Kind::kList:
        return json_.List([&] {
          for (const Value& item : value.items()) AddWhole(item);
        });
      case Value::Kind::kObject:
        return json_.Object([&] {
          for (const auto& [name, field] : value.fields()) {
            json_[name];
            AddWhole(field);
          }
        });
    }
  }

  const engine::Tree& tree_;
  const engine::Program& program_;
  JsonText json_;
  std::set<std::string> doubts_;
  size_t room_ = kMostValueBytes;
};

// What the tree's host answered within one step.
struct HostAnswers {
  HostAnswers(std::span<const Item> items, Draft& draft) {
    for (const Item& item : items) {
      if (const auto* offer = std::get_if<Offer>(&item)) {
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
  }

  std::map<engine::LeafId, LeafKind> offered;
  std::map<std::string_view, bool> granted;
};

size_t PartsOf(const Step& step) {
  size_t parts = step.writes.size() + step.items.size();
  if (step.origin == nullptr) return parts;
  const engine::Snapshot& snapshot = step.origin->snapshot;
  return parts + snapshot.nodes.size() + snapshot.entries.size() + snapshot.leaf_kinds.size();
}

}  // namespace

StepWriter::StepWriter(const engine::Tree& tree)
    : tree_(tree), noted_(tree.program().node_count() + tree.program().leaves().size(), 0) {}

bool StepWriter::NoteOffer(engine::LeafId leaf, LeafKind kind) {
  const auto code = static_cast<char>(static_cast<int>(kind) + 1);
  return std::exchange(noted_[tree_.program().node_count() + leaf], code) != code;
}

bool StepWriter::NoteGrant(std::string_view resource, bool granted) {
  constexpr size_t kGrantsKept = 16;
  std::vector<Grant>& grants = grants_.Edit();
  const auto known = std::ranges::find(grants, resource, &Grant::resource);
  if (known != grants.end()) return std::exchange(known->granted, granted) != granted;
  if (grants.size() < kGrantsKept) grants.push_back({std::string(resource), granted});
  return true;
}

std::optional<std::string> StepWriter::ToJson(const Step& step) {
  if (PartsOf(step) > kMostParts) return std::nullopt;
  Draft draft(tree_);
  JsonText& json = draft.json();
  const HostAnswers answers(step.items, draft);
  json.Object([&] {
    json["n"].Literal(std::to_string(step.number));
    if (step.advance > Duration::zero()) {
      json["advance_ms"].Number(std::chrono::duration<double, std::milli>(step.advance).count());
    }
    if (step.origin != nullptr) {
      draft.AddOrigin(*step.origin, std::get<Operation>(step.items.back()).now);
    }
    if (!step.writes.empty()) draft.AddWrites(step.writes);
    json.ObjectIfAny("offers", [&] {
      for (const auto& [leaf, kind] : answers.offered) {
        if (NoteOffer(leaf, kind)) json[tree_.program().leaves()[leaf].name].Text(NameOf(kind));
      }
    });
    json.ObjectIfAny("resources", [&] {
      for (const auto& [resource, free] : answers.granted) {
        if (NoteGrant(resource, free)) json[resource].Text(free ? "free" : "busy");
      }
    });
    draft.AddItems(step.items);
    draft.AddDoubts();
  });
  return json.Take();
}

void StepWriter::NoteChanges(std::span<const SlotId> written, v1::Event::Changes& out) {
  const NodeId nodes = tree_.program().node_count();
  for (NodeId node = 0; node < nodes && out.node_ids().size() < int{kMostParts}; ++node) {
    const NodeStatus status = tree_.shown(node);
    const auto code = static_cast<char>(status);
    if (std::exchange(noted_[node], code) == code) continue;
    out.add_node_ids(node);
    out.add_statuses(ToProto(status));
  }
  Draft draft(tree_);
  for (const SlotId slot : written) {
    v1::Event::Changes::Write& write = *out.add_writes();
    write.set_key(std::string(tree_.slot_key(slot)));
    if (tree_.slot_scope(slot) != kNoNode) write.set_subtree_node_id(tree_.slot_scope(slot));
    if (const Value* value = tree_.Get(slot)) draft.AddValue(write.key(), *value);
    write.set_json(draft.json().Take());
  }
}

std::string StepWriter::Cut(uint32_t number) {
  return fmt::format(R"({{"cut":true,"n":{}}})", number);
}

}  // namespace grove::fleet::course
