#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/fleet/base/overview.h"
#include "server/inspector.h"

namespace grove::server::http {

using Briefs = std::vector<fleet::TreeBrief>;

// The trees that match, as they are now.
absl::StatusOr<Briefs> SurveyTrees(const Inspector& inspector, const std::string& selector);

// Lets the pages that look at one fleet share their surveys, so that many cost its event loop
// little more than one. Thread-safe.
class RecentSurveys {
 public:
  // As SurveyTrees gave it a moment ago, or gives it now.
  absl::StatusOr<std::shared_ptr<const Briefs>> Get(const Inspector& inspector,
                                                    const std::string& selector);

 private:
  struct Survey {
    std::chrono::steady_clock::time_point expires;
    std::shared_ptr<const Briefs> briefs;
  };

  std::mutex mutex_;
  std::map<std::string, Survey> by_selector_;
};

}  // namespace grove::server::http
