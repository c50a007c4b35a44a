#include "grove/btcpp/core/instances.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace grove::btcpp::core {
namespace {

Literals TextsOf(const Data& data) {
  Literals texts;
  for (const auto& [port, datum] : data) {
    const auto* value = std::get_if<Value>(&datum);
    if (value != nullptr && value->proto().kind_case() == google::protobuf::Value::kStringValue) {
      texts.emplace(port, value->proto().string_value());
    }
  }
  return texts;
}

// Empty if it is still being made, or was made.
std::optional<std::string> FailureOf(const Instance& instance) {
  try {
    if (instance.ready_within({})) instance.node();
    return std::nullopt;
  } catch (...) {
    return WhatWasThrown();
  }
}

// A Start can come from a replaced tree before that has been read, and a constructor can have
// failed for want of something that has come since.
bool FitsStart(const Instance& instance, const Literals& inputs) {
  return (!instance.literals || std::ranges::includes(inputs, *instance.literals)) &&
         !FailureOf(instance);
}

bool FitsPlan(const Instance& instance, const Literals& literals) {
  return instance.literals ? *instance.literals == literals
                           : std::ranges::includes(instance.given, literals);
}

}  // namespace

std::string WhatWasThrown() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception of an unknown type";
  }
}

std::vector<absl::Status> Instances::Prepare(const std::string& tree_id,
                                             const std::vector<Plan>& plans, std::stop_token stop) {
  std::set<Place> places;
  for (const Plan& plan : plans) places.insert(plan.place);
  // Destructors are the user's code, and run with no lock held.
  std::vector<std::shared_ptr<Instance>> dropped;
  std::unique_lock lock(mutex_);
  for (auto next = instances_.begin(); next != instances_.end();) {
    const auto entry = next++;
    if (entry->first.tree_id != tree_id || places.contains(entry->first)) continue;
    dropped.push_back(std::move(instances_.extract(entry).mapped()));
  }
  lock.unlock();
  dropped.clear();

  std::vector<absl::Status> problems;
  for (const Plan& plan : plans) {
    if (stop.stop_requested()) break;
    lock.lock();
    std::shared_ptr<Instance>& slot = instances_[plan.place];
    const std::shared_ptr<Instance> old = slot;
    if (old == nullptr || !FitsPlan(*old, plan.literals)) {
      Data ports;
      for (const auto& [port, text] : plan.literals) ports.emplace(port, Value(text));
      slot = Make(plan.place, std::move(ports));
    }
    slot->literals = plan.literals;
    const std::shared_ptr<Instance> instance = slot;
    lock.unlock();
    if (instance == old) continue;
    instance->made.wait();
    if (const std::optional<std::string> failure = FailureOf(*instance)) {
      problems.push_back(absl::FailedPreconditionError(
          absl::StrCat("cannot make ", plan.place.leaf, " of tree ", tree_id, " yet: ", *failure)));
    }
  }
  return problems;
}

std::shared_ptr<const Instance> Instances::Find(const Place& place, const Data& inputs) {
  const Literals texts = TextsOf(inputs);
  std::shared_ptr<Instance> dropped;
  const std::lock_guard lock(mutex_);
  const auto found = instances_.find(place);
  if (found != instances_.end() && FitsStart(*found->second, texts)) return found->second;
  if (found == instances_.end() && place.node_id == 0) {
    if (std::shared_ptr<Instance> borrowed = Borrow(place, texts)) return borrowed;
  }
  std::shared_ptr<Instance>& slot = instances_[place];
  dropped = std::exchange(slot, Make(place, inputs));
  return slot;
}

// The Start of a clean-up names no node. A catch branch comes last, so the last that fits is taken.
std::shared_ptr<Instance> Instances::Borrow(const Place& place, const Literals& inputs) const {
  for (auto entry = instances_.rbegin(); entry != instances_.rend(); ++entry) {
    if (entry->first.tree_id == place.tree_id && entry->first.leaf == place.leaf &&
        entry->second.use_count() == 1 && FitsStart(*entry->second, inputs)) {
      return entry->second;
    }
  }
  return nullptr;
}

std::shared_ptr<Instance> Instances::Make(const Place& place, Data ports) {
  auto instance = std::make_shared<Instance>();
  instance->given = TextsOf(ports);
  instance->made = std::async(std::launch::async, [this, place, ports = std::move(ports)] {
    const std::lock_guard lock(constructing_);
    return leaves_.at(place.leaf).make(place, ports);
  });
  return instance;
}

}  // namespace grove::btcpp::core
