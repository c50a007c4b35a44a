#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>

namespace grove::bench {

// A benchmark tree. `Run` is an action that stays RUNNING, and `Do` an instant action that
// succeeds.
struct Workload {
  static constexpr double kBattery = 80;
  static constexpr const char* kMode = "auto";

  std::string xml;
  std::map<std::string, bool> conditions;  // Each reads the key of its name.
  bool has_scripts = false;                // They read `battery` and `mode`.
};

// One engine, with the workload loaded.
class Subject {
 public:
  virtual ~Subject() = default;

  // Replaces all instances with room for `count` of them.
  virtual void Clear(size_t count) = 0;
  virtual void CreateInstance() = 0;
  // Gives each instance its values and its first tick.
  virtual void StartAll() = 0;
  // Ticks the first instance. False unless it was RUNNING each time.
  virtual bool Tick(size_t times) = 0;
};

std::unique_ptr<Subject> MakeGroveSubject(const Workload& workload);
// BehaviorTree.CPP. It is in a module of its own, where one was built.
extern "C" void MakePeerSubject(const Workload& workload, std::unique_ptr<Subject>& subject);

}  // namespace grove::bench
