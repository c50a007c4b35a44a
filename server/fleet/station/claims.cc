#include "server/fleet/station/claims.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/fleet/base/text.h"
#include "server/fleet/values/row_values.h"
#include "server/status_macros.h"

namespace grove::fleet {

using ClaimState = Claims::Claim::State;

const Claims::Claim* Claims::Find(const std::string& resource) const {
  const auto found = std::ranges::find_if(claims_, [&](const Claim& claim) {
    return claim.resource == resource && claim.state < ClaimState::kVacating;
  });
  return found == claims_.end() ? nullptr : &*found;
}

Claims::Claim* Claims::FindMutable(const std::string& resource) {
  return const_cast<Claim*>(Find(resource));
}

bool Claims::HasAnyToStore() const {
  return std::ranges::any_of(
      claims_, [](const Claim& claim) { return claim.state != ClaimState::kLeaving; });
}

absl::StatusOr<bool> Claims::Reserve(NodeId node, std::string_view resource, bool keep) {
  const std::string name(resource);
  Claim* claim = FindMutable(name);
  if (claim == nullptr) {
    GROVE_RETURN_IF_ERROR(CheckName("resource", name));
    if (claims_.size() >= commons_.context.limits.actions) {
      return absl::ResourceExhaustedError("the tree has more resources than --max-actions");
    }
    // One that it is giving up is not taken back, or it could keep others waiting for ever.
    claim = &claims_.emplace_back(
        Claim{.resource = name,
              .number = commons_.resources.Request(name, journal_.tree().id()),
              .since = commons_.context.now});
  }
  TakeGrant(*claim);
  const bool granted = claim->state != ClaimState::kWaiting;
  auto user = std::ranges::find(claim->users, node, &User::node);
  changed_ |= user == claim->users.end() || granted;
  if (user == claim->users.end()) user = claim->users.insert(user, {node});
  user->keeps = granted && keep;
  return granted;
}

void Claims::Leave(NodeId node, bool completed) {
  const auto claim = std::ranges::find_if(claims_, [&](const Claim& each) {
    return std::ranges::count(each.users, node, &User::node) > 0;
  });
  if (claim == claims_.end()) return;
  const auto user = std::ranges::find(claim->users, node, &User::node);
  const bool keeps = user->keeps;
  claim->users.erase(user);
  changed_ = true;
  if (claim->state == ClaimState::kWaiting) {
    if (!claim->users.empty()) return;
    commons_.resources.Withdraw(claim->resource, claim->number);
    claims_.erase(claim);
    return;
  }
  if (completed || keeps) claim->state = completed ? ClaimState::kHeld : ClaimState::kKept;
  if (claim->state == ClaimState::kHeld && claim->users.empty())
    Enter(*claim, ClaimState::kVacating);
}

void Claims::LeaveAll() {
  std::vector<NodeId> nodes;
  for (const Claim& claim : claims_) {
    for (const User& user : claim.users) nodes.push_back(user.node);
  }
  for (const NodeId node : nodes) Leave(node, false);
}

void Claims::KeepAll() {
  for (Claim& claim : claims_) {
    if (claim.state == ClaimState::kHeld) Enter(claim, ClaimState::kKept);
  }
}

void Claims::Release(const std::string& resource) {
  Enter(*FindMutable(resource), ClaimState::kVacating);
}

bool Claims::TakeGrant(Claim& claim) {
  if (claim.state != ClaimState::kWaiting ||
      !commons_.resources.IsGranted(claim.resource, claim.number)) {
    return false;
  }
  Enter(claim, ClaimState::kHeld);
  claim.since = commons_.context.now;
  Record(v1::Event::RESOURCE_GRANTED, claim);
  return true;
}

bool Claims::Advance(bool confirmed, const Situation& situation) {
  bool granted = false;
  for (auto claim = claims_.begin(); claim != claims_.end();) {
    if (claim->state == ClaimState::kVacating && confirmed) {
      Enter(*claim, ClaimState::kLeaving);
      claim->save = situation.next_save;
      Record(v1::Event::RESOURCE_RELEASED, *claim);
    }
    if (claim->state == ClaimState::kLeaving && claim->save <= situation.stored_save) {
      commons_.resources.Withdraw(claim->resource, claim->number);
      claim = claims_.erase(claim);
    } else {
      granted |= TakeGrant(*claim++);
    }
  }
  return granted;
}

void Claims::Enter(Claim& claim, ClaimState state) {
  claim.state = state;
  changed_ = true;
  if (state == ClaimState::kVacating) commons_.resources.MarkLeaving(claim.resource, claim.number);
}

void Claims::Record(v1::Event::Kind kind, const Claim& claim) {
  v1::Event event;
  event.set_resource(claim.resource);
  event.set_message(claim.resource);
  journal_.Record(kind, std::move(event));
}

void Claims::Save(const engine::Program* program, stored::Station& row) const {
  for (const Claim& claim : claims_) {
    if (claim.state == ClaimState::kLeaving) continue;
    stored::Claim& out = *row.add_claims();
    out.set_resource(claim.resource);
    out.set_number(claim.number);
    out.set_held(claim.state != ClaimState::kWaiting);
    out.set_kept(claim.state == ClaimState::kKept);
    out.set_since_at(ToStored(claim.since));
    for (const User& user : claim.users) {
      stored::Claim::User& user_out = *out.add_users();
      user_out.set_node(program->PathOf(user.node));
      user_out.set_keeps(user.keeps);
    }
  }
}

void Claims::Restore(const stored::Station& row, const engine::Program* program) {
  for (const stored::Claim& kept : row.claims()) {
    Claim claim{kept.resource(), kept.number(), ClaimState::kWaiting,
                TimeOfStored(kept.since_at())};
    for (const stored::Claim::User& user : kept.users()) {
      const NodeId node = program != nullptr ? program->FindPath(user.node()) : kNoNode;
      if (node != kNoNode) claim.users.push_back({node, user.keeps()});
    }
    const bool orphaned = claim.users.empty() && !kept.users().empty();
    changed_ |= orphaned;
    if (orphaned && !kept.held()) continue;
    if (kept.held()) claim.state = claim.users.empty() ? ClaimState::kVacating : ClaimState::kHeld;
    if (kept.kept() || orphaned) claim.state = ClaimState::kKept;
    commons_.resources.RestoreClaim(
        claim.resource, claim.number,
        {journal_.tree().id(), claim.since, claim.state == ClaimState::kVacating}, kept.held());
    claims_.push_back(std::move(claim));
  }
}

}  // namespace grove::fleet
