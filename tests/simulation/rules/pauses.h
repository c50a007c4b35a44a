#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// A Pause covers a tree ID from the moment it matches until Resume, and nothing moves under it,
// not even a robot that knows only a former owner.
class PauseRule final : public Rule {
 public:
  struct Pause {
    enum class Life { kInForce, kLifted, kLiftedForGood, kLostInCrash };

    std::string hold_id;
    Target target;
    std::string reason;  // No other has it, nor one that contains it.
    Life life = Life::kInForce;
    bool acknowledged = false;
    std::set<std::string> covered;
    std::set<std::string> covered_for_sure;  // As a reply has promised.
  };

  using Rule::Rule;

  // The one in force with this ID and target, which is new if there was none.
  Pause& Impose(const std::string& hold_id, const Target& target);
  // With no target, all those of this ID.
  std::vector<Pause*> InForce(const std::string& hold_id, const Target& target);
  // Returns those that the tree's new label matches.
  std::vector<Pause*> OnLoaded(const std::string& tree_id);

  void OnStartSent(const Attempt& attempt) override;
  void OnBegan(const Attempt& attempt) override;
  void OnBooted(const fleet::Fleet& fleet) override;
  void AfterServerEvent(const fleet::Fleet& fleet) override;
  void AfterAnyEvent() override;

 private:
  // Whether the robot has had 0.9 of its lease to learn of a Pause, or to stop without.
  bool IsOverdue(const Attempt& attempt) const;
  bool IsPaused(const std::string& tree_id) const;
  bool WasHaltedByLostPause(const Attempt& attempt) const;

  std::list<Pause> pauses_;
  std::map<std::string, Time> paused_since_;  // By tree.
};

}  // namespace grove::simulation
