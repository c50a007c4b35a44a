#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grove/v1/common.pb.h"
#include "server/fleet/base/caller.h"
#include "server/fleet/registry/labels.h"

namespace grove::fleet {

// The terms on which an executor serves a leaf.
struct Offer {
  LeafKind kind = LeafKind::kAction;
  v1::Offer::OnInterrupt on_interrupt = v1::Offer::ASK;
  Duration halt_timeout = kLeasesPerHaltTimeout * kDefaultLease;
  bool irreversible = false;
};

// What a Hello says that an executor serves.
struct Service {
  Duration lease = kDefaultLease;
  std::vector<std::string> tree_ids;  // Sorted.
  std::optional<Selector> selector;
  std::map<std::string, Offer> offers;  // By leaf.
};

// A robot program, across its streams and restarts. It is kept while it has a lease or may be
// running something.
struct Executor {
  enum class Presence : uint8_t {
    kExpected,  // Known from the store alone, with one lease in which to come back.
    kConnected,
    kAway,  // Has no stream, and still its lease.
    kLost,
  };

  bool connected() const { return presence == Presence::kConnected; }
  bool lost() const { return presence == Presence::kLost; }
  bool Serves(const std::string& tree_id, const Labels& labels) const {
    return std::ranges::binary_search(service.tree_ids, tree_id) ||
           (service.selector && service.selector->Matches(labels) && principal->Covers(tree_id));
  }
  // Null unless it offers the leaf as `kind`, which may be kUnbound for any.
  const Offer* OfferOf(const std::string& leaf, LeafKind kind) const {
    const auto offer = service.offers.find(leaf);
    if (offer == service.offers.end()) return nullptr;
    // A clean-up whose executor is away is taken for an instant action, whichever of the two it is.
    const bool stands_in = kind == LeafKind::kInstant && offer->second.kind == LeafKind::kPrompt;
    const bool fits = kind == LeafKind::kUnbound || offer->second.kind == kind || stands_in;
    return fits ? &offer->second : nullptr;
  }

  std::string id;
  // The run of its process. After a restart of the server, those that stored executions name.
  std::vector<std::string> processes;
  std::shared_ptr<const Principal> principal;
  Service service;
  Presence presence = Presence::kExpected;
  StreamId stream = 0;     // While it is connected.
  uint64_t sequence = 0;   // Of its last Hello or Heartbeat.
  uint64_t seniority = 0;  // Lower is earlier.
  Time heard;
  size_t room = 0;  // How many more bytes of Starts and Updates its stream takes for now.
  TreeSet busy_in;  // The trees that it has executions of.
};

// Who would serve a leaf. Both are null if no one with a lease does.
struct Match {
  const Executor* executor = nullptr;
  const Offer* offer = nullptr;
};

}  // namespace grove::fleet
