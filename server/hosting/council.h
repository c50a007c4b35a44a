#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/cluster/steward.h"
#include "server/hosting/lease.h"
#include "server/options.h"
#include "server/store/store.h"

namespace grove::hosting {

// Says which fleets this server runs, and opens their stores. Thread-safe.
class Council {
 public:
  struct News {
    cluster::Standing standing;
    std::shared_ptr<const Lease> lease;  // For the standing's tenures.
    bool has_left = false;               // After Drain. It is the last.
  };
  // Called on any thread. While it keeps many News, the server is taken for stuck, and its lease
  // is left to run out.
  using Listener = std::function<void(std::shared_ptr<const News>)>;

  virtual ~Council() = default;

  // Whether other servers may take part.
  virtual bool shared() const = 0;
  virtual bool durable() const = 0;
  // Where the state is, for the log.
  virtual std::string Describe() const = 0;

  // Tells `listener` the first News before it returns OK.
  virtual absl::Status Join(const std::string& address, Listener listener) = 0;
  // As in cluster::Steward.
  virtual void Create(const std::string& fleet) = 0;
  virtual void Witness(const std::string& /*fleet*/, uint64_t /*commits*/) {}
  virtual void Release(const std::string& fleet, uint64_t epoch) = 0;
  virtual void Drain() = 0;
  // Once it returns, the listener hears no more.
  virtual void Stop() {}

  // May block.
  virtual absl::StatusOr<std::unique_ptr<store::Store>> OpenStore(const std::string& fleet,
                                                                  uint64_t epoch) = 0;
};

// For one server, with its fleets in a data directory or in memory.
absl::StatusOr<std::unique_ptr<Council>> OpenLoneCouncil(const server::Options& options);
// For the servers that share `options.store`.
absl::StatusOr<std::unique_ptr<Council>> OpenSharedCouncil(const server::Options& options);

}  // namespace grove::hosting
