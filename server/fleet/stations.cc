#include "server/fleet/stations.h"

#include <fmt/core.h>

#include "server/fleet/convert.h"

namespace grove::fleet {

bool ById::operator()(const Station* a, const Station* b) const { return a->id() < b->id(); }
bool ById::operator()(const Station* a, const std::string& b) const { return a->id() < b; }
bool ById::operator()(const std::string& a, const Station* b) const { return a < b->id(); }

Station* Stations::Find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second.get();
}

absl::StatusOr<Station*> Stations::FindLoaded(const std::string& id) const {
  Station* station = Find(id);
  if (station != nullptr && station->mission() != nullptr) return station;
  GROVE_RETURN_IF_ERROR(CheckName("tree_id", id));
  return absl::NotFoundError(
      fmt::format("no tree {} is loaded; ListTrees shows those that are", Quote(id)));
}

Station& Stations::FindOrAdd(Fleet& fleet, const std::string& id) {
  if (Station* station = Find(id)) return *station;
  auto station = std::make_unique<Station>(fleet, id);
  const absl::string_view key = station->id();
  return *by_id_.emplace(key, std::move(station)).first->second;
}

const Stations::Set& Stations::Candidates(const Selector& selector) const {
  static const Set kNone;
  const Set* fewest = &loaded_;
  for (const std::string& term : selector.terms) {
    const auto found = by_label_.find(term);
    if (found == by_label_.end()) return kNone;
    if (found->second.size() < fewest->size()) fewest = &found->second;
  }
  return *fewest;
}

std::vector<Station*> Stations::Matching(const Selector& selector) const {
  std::vector<Station*> matching;
  for (Station* station : Candidates(selector)) {
    if (selector.terms.size() <= 1 || selector.Matches(station->labels())) {
      matching.push_back(station);
    }
  }
  return matching;
}

absl::StatusOr<std::vector<Station*>> Stations::Matching(const Target& target) const {
  if (target.tree_id.empty()) return Matching(target.selector);
  GROVE_ASSIGN_OR_RETURN(Station * station, FindLoaded(target.tree_id));
  return std::vector{station};
}

void Stations::List(Station& station) {
  loaded_.insert(&station);
  for (const std::string& label : station.labels()) by_label_[label].insert(&station);
}

void Stations::Unlist(Station& station) {
  loaded_.erase(&station);
  for (const std::string& label : station.labels()) {
    const auto found = by_label_.find(label);
    found->second.erase(&station);
    if (found->second.empty()) by_label_.erase(found);
  }
}

void Stations::Sweep() {
  for (const std::string& id : retired_) {
    const auto found = by_id_.find(id);
    if (found != by_id_.end() && found->second->IsVacant()) by_id_.erase(found);
  }
  retired_.clear();
}

}  // namespace grove::fleet
