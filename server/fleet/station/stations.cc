#include "server/fleet/station/stations.h"

#include <fmt/format.h>

#include "server/fleet/base/text.h"
#include "server/status_macros.h"

namespace grove::fleet {
namespace {

absl::Status NoSuchTree(const std::string& id) {
  GROVE_RETURN_IF_ERROR(CheckName("tree_id", id));
  return absl::NotFoundError(
      fmt::format("no tree {} is loaded; ListTrees shows those that are", Quote(id)));
}

}  // namespace

Station* Stations::Find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second.get();
}

absl::StatusOr<Station*> Stations::FindLoaded(const std::string& id) const {
  Station* station = Find(id);
  if (station == nullptr || station->mission() == nullptr) return NoSuchTree(id);
  return station;
}

absl::StatusOr<Station*> Stations::FindListed(const std::string& id) const {
  Station* station = Find(id);
  if (station == nullptr || !station->listed()) return NoSuchTree(id);
  return station;
}

Station& Stations::FindOrAdd(const std::string& id) {
  if (Station* station = Find(id)) return *station;
  auto station = std::make_unique<Station>(commons_, id);
  const absl::string_view key = station->id();
  return *by_id_.emplace(key, std::move(station)).first->second;
}

void Stations::ForEach(absl::FunctionRef<void(const Station&)> visit) const {
  for (const auto& entry : by_id_) visit(*entry.second);
}

std::vector<Station*> Stations::ListedMatching(const Selector& selector) const {
  std::vector<Station*> matching;
  for (Labelled* tree : commons_.listed.Candidates(selector)) {
    if (selector.terms.size() <= 1 || selector.Matches(tree->labels())) {
      matching.push_back(&Of(*tree));
    }
  }
  return matching;
}

std::vector<Station*> Stations::LoadedMatching(const Selector& selector) const {
  std::vector<Station*> matching = ListedMatching(selector);
  std::erase_if(matching, [](const Station* station) { return station->mission() == nullptr; });
  return matching;
}

absl::StatusOr<std::vector<Station*>> Stations::LoadedMatching(const Target& target) const {
  if (target.tree_id.empty()) return LoadedMatching(target.selector);
  GROVE_ASSIGN_OR_RETURN(Station * station, FindLoaded(target.tree_id));
  return std::vector{station};
}

void Stations::Sweep() {
  for (const std::string& id : commons_.vacated) {
    const auto found = by_id_.find(id);
    if (found != by_id_.end() && found->second->IsVacant()) by_id_.erase(found);
  }
  commons_.vacated.clear();
}

}  // namespace grove::fleet
