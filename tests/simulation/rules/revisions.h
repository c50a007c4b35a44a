#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// `when_idle` halts no run and cancels none. A tree has the revision and the label that it was
// last given, or is to have that revision as soon as its run ends.
class RevisionRule final : public Rule {
 public:
  using Rule::Rule;

  // A LoadTree that may reach these trees is about to be taken. Returns its number.
  uint64_t OnAsked(const v1::LoadTreeRequest& request);
  void OnAcknowledged(uint64_t load, const v1::LoadTreeResponse& response);

  void OnLogged(const v1::Event& event) override;
  void OnBooted(const fleet::Fleet& fleet) override;
  void AfterServerEvent(const fleet::Fleet& fleet) override;

 private:
  struct Wish {
    uint64_t load = 0;     // The last that may have reached the tree, or 0 after an unload.
    std::string revision;  // Once that is acknowledged.
  };

  void Check(const fleet::Fleet& fleet, const std::string& tree_id);

  uint64_t loads_ = 0;
  std::map<std::string, Wish> wishes_;
  // Trees, until the server's slices are done.
  std::set<std::string> may_be_halted_;
  std::set<std::string> to_check_;
};

}  // namespace grove::simulation
