#include "server/fleet/api/resources.h"

#include <fmt/format.h>

#include "server/fleet/base/text.h"

namespace grove::fleet::api {
namespace {

v1::Resource DescribeResource(const State& state, const std::string& name) {
  constexpr int kClaimsShown = 1000;
  v1::Resource out;
  out.set_name(name);
  out.set_capacity(1);
  const auto found = state.commons.resources.all().find(name);
  if (found == state.commons.resources.all().end()) return out;
  out.set_capacity(found->second.capacity);
  const auto list = [&](const auto& claims, auto& into) {
    for (const auto& entry : claims) {
      if (into.size() == kClaimsShown) return;
      v1::Resource::Claim& claim = *into.Add();
      claim.set_tree_id(entry.second.tree_id);
      *claim.mutable_since() = state.context.WallOfPast(entry.second.since);
      const Claims::Claim* own = state.stations.Find(claim.tree_id())->claims().Find(name);
      claim.set_kept(own != nullptr && own->number == entry.first && own->users.empty());
    }
  };
  list(found->second.holders, *out.mutable_holders());
  list(found->second.waiters, *out.mutable_waiters());
  return out;
}

absl::StatusOr<Station*> FindHolder(const State& state, const v1::ReleaseRequest& request) {
  GROVE_RETURN_IF_ERROR(CheckName("resource", request.resource()));
  std::set<std::string> holders;
  const auto& all = state.commons.resources.all();
  if (const auto found = all.find(request.resource()); found != all.end()) {
    for (const auto& holder : found->second.holders) holders.insert(holder.second.tree_id);
  }
  if (request.tree_id().empty() && holders.size() > 1) {
    return absl::InvalidArgumentError(
        fmt::format("{} has several holders: give the tree_id", Quote(request.resource())));
  }
  if (request.tree_id().empty() ? holders.empty() : !holders.contains(request.tree_id())) {
    return absl::NotFoundError(fmt::format(
        "{} is not held{}; ListResources shows who holds what", Quote(request.resource()),
        request.tree_id().empty() ? "" : " by tree " + Quote(request.tree_id())));
  }
  return state.stations.Find(request.tree_id().empty() ? *holders.begin() : request.tree_id());
}

}  // namespace

absl::StatusOr<v1::ListResourcesResponse> ListResources(const State& state,
                                                        const v1::ListResourcesRequest& request) {
  GROVE_ASSIGN_OR_RETURN(size_t room, PageSize(request.page_size()));
  GROVE_ASSIGN_OR_RETURN(const std::string after, ParsePageToken(request.page_token()));
  v1::ListResourcesResponse response;
  const auto& all = state.commons.resources.all();
  size_t bytes = 0;
  for (auto next = all.upper_bound(after); next != all.end(); ++next) {
    if (room-- == 0 || bytes > kBytesPerPage) {
      response.set_next_page_token(PageToken(std::prev(next)->first));
      break;
    }
    bytes += (*response.add_resources() = DescribeResource(state, next->first)).ByteSizeLong();
  }
  return response;
}

absl::Status SetResource(State& state, const v1::SetResourceRequest& request,
                         const Caller& /*caller*/, const Reply<v1::Resource>& reply) {
  Resources& resources = state.commons.resources;
  GROVE_RETURN_IF_ERROR(CheckName("resource", request.resource()));
  if (request.capacity() == 0) return absl::InvalidArgumentError("capacity must be at least 1");
  const auto known = resources.all().find(request.resource());
  if (request.capacity() != 1 && (known == resources.all().end() || known->second.capacity == 1) &&
      resources.capacity_count() >= state.context.limits.trees) {
    return absl::ResourceExhaustedError("as many resources have a capacity set as --max-trees");
  }
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  resources.SetCapacity(request.resource(), request.capacity());
  ReplyWhenStored(state, resources.ticket(), DescribeResource(state, request.resource()), reply);
  return absl::OkStatus();
}

absl::Status Release(State& state, const v1::ReleaseRequest& request, const Caller& caller,
                     const Reply<v1::Resource>& reply) {
  GROVE_ASSIGN_OR_RETURN(Station * station, FindHolder(state, request));
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  // With none, it is already giving the resource up.
  if (const Claims::Claim* claim = station->claims().Find(request.resource())) {
    if (!claim->users.empty()) {
      return absl::FailedPreconditionError(
          fmt::format("a <Reserve> of tree {} is using {}; Halt the run first",
                      Quote(station->id()), Quote(request.resource())));
    }
    Station::Edit edit(*station);
    edit.Record({"Release", caller, request.reason()}, request.resource());
    edit.Release(request.resource());
  }
  state.commons.ledger.After(
      station->ticket(), [&state, name = request.resource(), reply](const absl::Status& stored) {
        if (!stored.ok()) return reply(stored);
        reply(DescribeResource(state, name));
      });
  return absl::OkStatus();
}

}  // namespace grove::fleet::api
