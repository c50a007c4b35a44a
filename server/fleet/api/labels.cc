#include "server/fleet/api/labels.h"

#include <fmt/format.h>

#include <set>

#include "server/fleet/api/sweep.h"
#include "server/fleet/base/text.h"

namespace grove::fleet::api {
namespace {

struct LabelChange {
  size_t CountAfter(const Labels& labels) const {
    return added.size() +
           std::ranges::count_if(labels, [&](const auto& each) { return Stays(each); });
  }

  Labels ApplyTo(Labels labels) const {
    std::erase_if(labels, [&](const std::string& label) { return !Stays(label); });
    labels.insert(labels.end(), added.begin(), added.end());
    std::ranges::sort(labels);
    return labels;
  }

  bool Stays(std::string_view label) const {
    return !keys.contains(label.substr(0, label.find('=')));
  }

  Labels added;
  std::set<std::string, std::less<>> keys;  // Those that are set or removed.
};

absl::StatusOr<LabelChange> ParseLabelChange(const v1::SetLabelsRequest& request) {
  LabelChange change;
  GROVE_ASSIGN_OR_RETURN(change.added, ParseLabels(request.labels()));
  for (const std::string& key : request.remove()) {
    GROVE_RETURN_IF_ERROR(CheckName("a key to remove", key));
    if (key.find('=') != std::string::npos || request.labels().contains(key)) {
      return absl::InvalidArgumentError(
          fmt::format("remove has {}; it takes keys, and none that labels has", Quote(key)));
    }
    change.keys.insert(key);
  }
  for (const auto& label : request.labels()) change.keys.insert(label.first);
  if (change.keys.empty()) return absl::InvalidArgumentError("give labels, remove or both");
  return change;
}

}  // namespace

absl::Status SetLabels(State& state, const v1::SetLabelsRequest& request, const Caller& /*caller*/,
                       const Reply<v1::SetLabelsResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(request.tree_id(), request.selector()));
  GROVE_ASSIGN_OR_RETURN(const LabelChange change, ParseLabelChange(request));
  GROVE_ASSIGN_OR_RETURN(const std::vector<Station*> stations,
                         state.stations.LoadedMatching(target));
  for (const Station* station : stations) {
    if (change.CountAfter(station->labels()) <= kMaxLabels) continue;
    return absl::InvalidArgumentError(
        fmt::format("tree {} would have more than {} labels", Quote(station->id()), kMaxLabels));
  }
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  const auto tree_ids = IdsOf(stations);
  EditInSlices(
      state, tree_ids,
      [change](size_t, const Station& station, Station::Edit& edit) {
        if (station.mission() != nullptr) edit.SetLabels(change.ApplyTo(station.labels()));
      },
      [&state, tree_ids, reply](Ticket ticket) {
        v1::SetLabelsResponse response;
        response.mutable_tree_ids()->Assign(tree_ids->begin(), tree_ids->end());
        ReplyWhenStored(state, ticket, std::move(response), reply);
      });
  return absl::OkStatus();
}

}  // namespace grove::fleet::api
