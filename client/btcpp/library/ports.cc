#include "grove/btcpp/library/ports.h"

#include <behaviortree_cpp/blackboard.h>

#include <chrono>
#include <stdexcept>
#include <utility>

#include "grove/btcpp/library/convert.h"

namespace grove::btcpp::library {

Port::Port(BT::Blackboard& board, const std::string& key, BT::TypeInfo type)
    : type_(std::move(type)) {
  if (board.getEntry(key) == nullptr) board.createEntry(key, BT::TypeInfo());
  entry_ = board.getEntry(key);
}

void Port::Put(BT::Any value) {
  const std::lock_guard lock(entry_->entry_mutex);
  entry_->info = BT::TypeInfo();  // So that the node can write its own type over text.
  entry_->value = known_ = std::move(value);
  entry_->stamp = std::chrono::steady_clock::now().time_since_epoch();
  seen_ = ++entry_->sequence_id;
}

void Port::Put(const std::string& name, const core::Datum& datum) {
  try {
    Put(ToAny(datum, type_));
  } catch (const std::exception& error) {
    throw std::runtime_error("port " + name + ": " + error.what());
  }
}

std::optional<core::Datum> Port::Take(bool compare) {
  const std::lock_guard lock(entry_->entry_mutex);
  const bool marked = std::exchange(seen_, entry_->sequence_id) != entry_->sequence_id;
  if (entry_->value.empty() || (!marked && !compare)) return std::nullopt;
  const BT::Any before = std::exchange(known_, entry_->value);
  core::Datum datum = FromAny(known_);
  if (marked || before.empty() || !std::holds_alternative<Value>(datum)) return datum;
  const core::Datum old = FromAny(before);
  const bool same = std::holds_alternative<Value>(old) && get<Value>(old) == get<Value>(datum);
  return same ? std::nullopt : std::optional(std::move(datum));
}

}  // namespace grove::btcpp::library
