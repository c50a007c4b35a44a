#pragma once

#include <algorithm>

#include "tests/simulation/facts.h"

namespace grove::simulation {

// One family of checks. It is told of things once the facts include them, and fails the world.
class Rule {
 public:
  explicit Rule(Facts& facts) : facts_(facts) {}
  Rule(const Rule&) = delete;
  Rule& operator=(const Rule&) = delete;
  virtual ~Rule() = default;

  // Also when it is sent again.
  virtual void OnStartSent(const Attempt& /*attempt*/) {}
  virtual void OnBegan(const Attempt& /*attempt*/) {}
  // As it begins, and with each Update.
  virtual void OnInputs(const Attempt& /*attempt*/, const google::protobuf::Struct& /*inputs*/) {}
  virtual void OnEnded(const Attempt& /*attempt*/) {}
  // The server stops an attempt that its tree was waiting for.
  virtual void OnCutShort(const Attempt& /*attempt*/, const std::string& /*reason*/) {}
  virtual void OnLogged(const v1::Event& /*event*/) {}
  // `awaited` has the executions that the stored trees wait for.
  virtual void OnBooting(const std::set<std::string>& /*awaited*/) {}
  virtual void OnBooted(const fleet::Fleet& /*fleet*/) {}
  virtual void AfterServerEvent(const fleet::Fleet& /*fleet*/) {}
  virtual void AfterAnyEvent() {}

 protected:
  // Whether a Halt's reason names one of these nodes as its cause.
  static bool IsCausedBy(const std::string& reason, const std::vector<std::string>& nodes) {
    return std::ranges::count(nodes, reason.substr(0, reason.find(' '))) > 0;
  }

  Facts& facts_;
};

}  // namespace grove::simulation
