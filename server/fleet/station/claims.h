#pragma once

#include <string>
#include <vector>

#include "grove/engine/program.h"
#include "server/fleet/station/effects.h"
#include "server/fleet/station/journal.h"

namespace grove::stored {
class Station;
}

namespace grove::fleet {

// The shared resources that one tree ID holds or waits for.
class Claims {
 public:
  // A <Reserve> that is running.
  struct User {
    NodeId node = kNoNode;
    bool keeps = false;  // Its child has begun, and it has `keep`.
  };
  struct Claim {
    //   kWaiting -> kHeld <-> kKept
    //               kHeld, kKept -> kVacating -> kLeaving
    enum class State : uint8_t {
      kWaiting,
      kHeld,      // By its users.
      kKept,      // Until Release or a completed <Reserve>, whether or not it has users.
      kVacating,  // Until the tree's halts are confirmed.
      kLeaving,   // Until `save` is stored, or a crash could bring back two holders.
    };

    std::string resource;
    Resources::ClaimNumber number = 0;
    State state = State::kWaiting;
    Time since;
    std::vector<User> users;
    SaveNumber save = 0;
  };

  Claims(Commons& commons, Journal& journal) : commons_(commons), journal_(journal) {}

  const std::vector<Claim>& all() const { return claims_; }
  // The one that waits, is held or is kept. Null if there is none.
  const Claim* Find(const std::string& resource) const;
  bool HasAnyToStore() const;

  // From the tree: see engine::Host.
  absl::StatusOr<bool> Reserve(NodeId node, std::string_view resource, bool keep);
  void Leave(NodeId node, bool completed);
  void LeaveAll();

  // The robot may be standing in whatever it has, and no tree will take it out.
  void KeepAll();
  // Requires that it is kept and has no user.
  void Release(const std::string& resource);

  // Takes up grants, and gives up what it can. Returns whether one has been granted.
  bool Advance(bool confirmed, const Situation& situation);
  // Whether what is stored of them has changed since the last call.
  bool TakeChanged() { return std::exchange(changed_, false); }

  // `program` may be null if no claim has a user, or if their tree could not be restored.
  void Save(const engine::Program* program, stored::Station& row) const;
  void Restore(const stored::Station& row, const engine::Program* program);

 private:
  Claim* FindMutable(const std::string& resource);
  bool TakeGrant(Claim& claim);
  void Enter(Claim& claim, Claim::State state);
  void Record(v1::Event::Kind kind, const Claim& claim);

  Commons& commons_;
  Journal& journal_;
  std::vector<Claim> claims_;
  bool changed_ = false;
};

}  // namespace grove::fleet
