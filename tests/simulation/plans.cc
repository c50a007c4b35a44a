#include "tests/simulation/plans.h"

#include <array>

namespace grove::simulation {
namespace {

class Planner {
 public:
  Planner(World& world, Leaves& leaves) : world_(world), leaves_(leaves) {}

  // `above` has what the ancestors imply. Sets `last_leaf_` if the node is a leaf.
  std::string Node(int depth, Leaf above) {
    std::string xml = depth == 0 || world_.Chance(10) ? "" : Branch(depth - 1, above);
    last_leaf_.clear();
    if (!xml.empty()) return xml;
    if (world_.Chance(8)) return fmt::format("<Sleep msec='{}'/>", world_.Pick(1, 600));
    above.offer.set_irreversible(world_.with_orders && world_.Chance(35));
    if (world_.Chance(25)) return Custom(v1::PROMPT, std::move(above));
    return Custom(world_.Chance(25) ? v1::INSTANT : v1::ACTION, std::move(above));
  }

  std::string Guarded(int depth, Leaf above) {
    const int guard = static_cast<int>(world_.Pick(0, kGuards - 1));
    above.guards.push_back(guard);
    const std::string name = above.halted_by.emplace_back(NewName("guard"));
    const std::string condition =
        fmt::format("<Condition ID='{}' name='{}'/>", GuardName(guard), name);
    const std::string query = world_.Chance(25) ? Custom(v1::QUERY, {}) : "";
    const int64_t form = world_.Pick(0, 5);
    // A Parallel asks a child that `_while` has skipped again.
    if (form == 1 && !above.branches.empty()) ++above.restarters;
    const std::string child = Node(depth, std::move(above));
    switch (form) {
      case 0:
        return Wrap("ReactiveFallback", "", Wrap("Inverter", "", condition) + child);
      case 1:
        return Wrap("Sequence", fmt::format("_while='{}'", GuardName(guard)), child);
      case 2:
        return Wrap("ReactiveSequence", "", query + condition + child);
      default:
        return Wrap("ReactiveSequence", "", condition + query + child);
    }
  }

  // The whole of a plan for orders. It has a leaf, so that it has their input.
  std::string ForOrders(int depth) {
    std::string xml;
    while (xml.find("{job}") == std::string::npos) {
      xml = world_.Chance(35)   ? Reserve(depth, {})
            : world_.Chance(60) ? Guarded(depth, {})
                                : Node(depth, {});
    }
    return Wrap("Sequence", "", fmt::format("<Script code='x := 0{}'/>", counters_) + xml);
  }

 private:
  static std::string Wrap(const char* tag, const std::string& attributes,
                          const std::string& inner) {
    return fmt::format("<{0} {1}>{2}</{0}>", tag, attributes, inner);
  }

  std::string NewName(const char* prefix) { return fmt::format("{}{}", prefix, ++names_); }

  std::string Branch(int depth, Leaf& above) {
    if (world_.with_orders && world_.Chance(30)) return Reserve(depth, above);
    if (world_.with_orders && world_.Chance(20)) return HurriedDrop(above);
    switch (world_.Pick(0, 14)) {
      case 0:
      case 1:
        return Guarded(depth, above);
      case 2:
      case 3:
        return Parallel(depth, above);
      case 4:
        return Series("Fallback", depth, above, false);
      case 5:
        return Series("SequenceWithMemory", depth, above, false);
      case 6:
      case 10:
        return Timeout(depth, above);
      case 7:
      case 11: {
        above.visits *= 2;
        const std::string child = world_.Chance(50) ? Timeout(depth, above) : Node(depth, above);
        return Wrap("RetryUntilSuccessful", "num_attempts='2'", child);
      }
      case 8:
      case 12:
        return TryCatch(depth, above);
      case 9:
        return Wrap("ForceSuccess", "", Node(depth, above));
      default:
        return Series("Sequence", depth, above, true);
    }
  }

  std::string Reserve(int depth, Leaf above) {
    // Beside another <Reserve> of the tree, it would not be plain which of them ended last.
    const Reservation reservation = above.reservations.emplace_back(
        Reservation{kResources[world_.Chance(30)], above.branches.empty() && world_.Chance(40)});
    std::string inside =
        depth > 0 && world_.Chance(20) ? Reserve(depth - 1, above) : Node(depth, above);
    above.exits = reservation.resource;
    inside += Custom(world_.Chance(70) ? v1::INSTANT : v1::ACTION, std::move(above));
    return Wrap("Reserve",
                fmt::format("resource='{}' keep='{}'", reservation.resource, reservation.keep),
                Wrap("Sequence", "", inside));
  }

  // An irreversible action that its tree often cuts short and comes back to.
  std::string HurriedDrop(Leaf above) {
    above.visits *= 3;
    above.offer.set_irreversible(true);
    const std::string name = above.halted_by.emplace_back(NewName("limit"));
    const std::string limit = fmt::format("name='{}' msec='{}'", name, world_.Pick(50, 500));
    return Wrap("RetryUntilSuccessful", "num_attempts='3'",
                Wrap("Timeout", limit, Custom(v1::ACTION, std::move(above))));
  }

  std::string Timeout(int depth, Leaf& above) {
    const std::string name = above.halted_by.emplace_back(NewName("limit"));
    const bool faults = world_.Chance(20);
    if (faults) above.faulted_by.push_back(name);
    std::string child = Node(depth, above);
    if (faults) child = Wrap("Sequence", "_onHalted='x := 1 / 0'", child);
    return Wrap("Timeout", fmt::format("name='{}' msec='{}'", name, world_.Pick(100, 2500)), child);
  }

  std::string TryCatch(int depth, Leaf& above) {
    const std::string catcher = Custom(world_.Chance(30) ? v1::PROMPT : v1::INSTANT, above);
    above.catchers.push_back({last_leaf_, above.halted_by});
    const std::string attempt = world_.Chance(20) ? TryCatch(depth, above) : Node(depth, above);
    return Wrap("TryCatch", "catch_on_halt='true'", attempt + catcher);
  }

  std::string Series(const char* tag, int depth, Leaf& above, bool each_must_succeed) {
    std::string children;
    for (int64_t left = world_.Pick(2, 3); left > 0; --left) {
      children += Node(depth, above);
      if (each_must_succeed && !last_leaf_.empty()) above.after.push_back(last_leaf_);
    }
    return Wrap(tag, "", children);
  }

  std::string Parallel(int depth, Leaf& above) {
    above.branches.emplace_back(static_cast<int>(leaves_.size()) * 100 + ++parallels_, 0);
    std::string children = Node(depth, above);
    above.branches.back().second = 1;
    children += Node(depth, above);
    if (world_.Chance(50)) return Wrap("ParallelAll", "", children);
    return Wrap("Parallel", world_.Chance(50) ? "success_count='1'" : "", children);
  }

  std::string Custom(v1::LeafKind kind, Leaf leaf) {
    constexpr std::array kPolicies = {v1::Offer::ASK, v1::Offer::RESUME, v1::Offer::RESUME,
                                      v1::Offer::FAIL};
    const std::string name = fmt::format("{}{}", v1::LeafKind_Name(kind), leaves_.size());
    leaf.offer.set_leaf(name);
    leaf.offer.set_kind(kind);
    leaf.offer.set_on_interrupt(world_.OneOf(kPolicies));
    leaf.robot = static_cast<int>(world_.Pick(0, kRobots - 1));
    std::string more = world_.with_orders ? "job='{job}'" : "";
    if (leaf.offer.irreversible()) {
      leaf.offer.set_on_interrupt(v1::Offer::ASK);
      more += fmt::format(" had='{{had{0}}}' _post='had{0} += 1'", name);
      counters_ += fmt::format("; had{} := 0", name);
    }
    leaves_[name] = std::move(leaf);
    last_leaf_ = name;
    return fmt::format(
        "<{0} name='{0}' order='{{order}}' cargo='{{cargo}}' result='{{result}}' {1}/>", name,
        more);
  }

  World& world_;
  Leaves& leaves_;
  std::string last_leaf_;
  std::string counters_;  // The script that zeroes them, from its first semicolon.
  int parallels_ = 0;
  int names_ = 0;
};

}  // namespace

std::string MakePlan(World& world, Leaves& leaves) {
  Planner planner(world, leaves);
  const int depth = static_cast<int>(world.Pick(1, 3));
  if (world.with_orders) return planner.ForOrders(std::min(depth, 2));
  return world.Chance(50) ? planner.Guarded(depth, {}) : planner.Node(depth, {});
}

bool AreParallel(const Leaf& a, const Leaf& b) {
  for (size_t i = 0; i < std::min(a.branches.size(), b.branches.size()); ++i) {
    if (a.branches[i].first != b.branches[i].first) return false;
    if (a.branches[i].second != b.branches[i].second) return true;
  }
  return false;
}

}  // namespace grove::simulation
