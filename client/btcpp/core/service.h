#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "grove/btcpp/core/stage.h"
#include "grove/client/controller.h"

namespace grove::btcpp::core {

// Gives each leaf what `options` says of it, and takes out those that are not to be served.
absl::StatusOr<std::map<std::string, Leaf>> Configure(std::map<std::string, Leaf> leaves,
                                                      const HostOptions& options);

// The nodes of `tree` that are among `leaves`.
std::vector<Instances::Plan> PlansOf(const v1::Tree& tree,
                                     const std::map<std::string, Leaf>& leaves);

// Joins a stage to a server. The methods are Host's.
class Service {
 public:
  // `leaves` come from Configure.
  Service(std::map<std::string, Leaf> leaves, HostOptions options);
  ~Service() { Shutdown(); }

  absl::Status Start();
  absl::Status Run();
  void Shutdown();

 private:
  // All that comes before the executor's Hello.
  absl::Status Prepare();
  // Returns whether to do it again.
  bool ReadTrees(const Controller& controller, const std::stop_token& stop);
  void Report(const absl::Status& status);

  const HostOptions options_;
  std::mutex report_mutex_;
  absl::Status last_report_;
  Stage stage_;
  Executor executor_;
  std::jthread reader_;
};

}  // namespace grove::btcpp::core
