#include "grove/client/internal/status_reporter.h"

#include <iostream>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace grove::client_internal {
namespace {

constexpr size_t kMaxKept = 64;

void Print(const std::string& name, const std::string& text) {
  // Only the control characters need escaping.
  const std::string printable = absl::StrReplaceAll(
      absl::Utf8SafeCHexEscape(text), {{R"(\")", R"(")"}, {R"(\')", "'"}, {R"(\\)", R"(\)"}});
  std::cerr << absl::StrCat("grove: ", name, ": ", printable, "\n");
}

}  // namespace

StatusReporter::StatusReporter(std::string name, std::function<void(const absl::Status&)> listener)
    : name_(std::move(name)), listener_(std::move(listener)) {}

void StatusReporter::Report(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  if (status.ok() && reported_.empty() && !listener_) return;
  if (status.ok() || reported_.size() == kMaxKept) reported_.clear();
  if (!status.ok() && !reported_.insert(status.ToString()).second) return;
  if (queue_.size() == kMaxKept) queue_.pop_front();
  queue_.push_back(status);
  if (!std::exchange(delivering_, true)) pool_.Post([this] { Deliver(); });
}

void StatusReporter::Deliver() {
  std::unique_lock lock(mutex_);
  while (!queue_.empty()) {
    const absl::Status status = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    if (!listener_) {
      Print(name_, status.ok() ? "connected" : status.ToString());
    } else {
      try {
        listener_(status);
      } catch (...) {
        Print(name_, "on_status threw an exception");
      }
    }
    lock.lock();
  }
  delivering_ = false;
}

}  // namespace grove::client_internal
