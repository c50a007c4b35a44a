#include <mutex>

#include "server/hosting/council.h"
#include "server/status_macros.h"
#include "server/store/data_directory.h"
#include "server/store/memory_history.h"
#include "server/store/sqlite_store.h"

namespace grove::hosting {
namespace {

class LoneCouncil final : public Council {
 public:
  explicit LoneCouncil(std::string data_dir) : data_dir_(std::move(data_dir)) {}

  // The default fleet's store comes first, as its lock keeps a second server out.
  absl::Status Open() {
    GROVE_ASSIGN_OR_RETURN(default_store_, OpenStore(store::kDefaultFleet, 0));
    if (!durable()) return absl::OkStatus();
    GROVE_ASSIGN_OR_RETURN(const std::vector<std::string> found, store::FleetsIn(data_dir_));
    fleets_.insert(found.begin(), found.end());
    return absl::OkStatus();
  }

  bool shared() const override { return false; }
  bool durable() const override { return !data_dir_.empty(); }
  std::string Describe() const override {
    return durable() ? "keeping state in " + data_dir_ : "keeping no state";
  }

  absl::Status Join(const std::string& address, Listener listener) override {
    const std::lock_guard lock(mutex_);
    self_ = {.id = "local", .address = address, .version = GROVE_VERSION};
    listener_ = std::move(listener);
    Tell();
    return absl::OkStatus();
  }

  void Create(const std::string& fleet) override {
    const std::lock_guard lock(mutex_);
    if (!self_.draining && fleets_.insert(fleet).second) Tell();
  }

  // With no one to pass a fleet to, it stays until the server stops.
  void Release(const std::string& fleet, uint64_t /*epoch*/) override {
    const std::lock_guard lock(mutex_);
    if (self_.draining) fleets_.erase(fleet);
    Tell();
  }

  void Drain() override {
    const std::lock_guard lock(mutex_);
    self_.draining = true;
    Tell();
  }

  absl::StatusOr<std::unique_ptr<store::Store>> OpenStore(const std::string& fleet,
                                                          uint64_t /*epoch*/) override {
    if (fleet == store::kDefaultFleet && default_store_ != nullptr)
      return std::move(default_store_);
    if (!durable()) return store::NewMemoryHistory();
    return store::OpenSqliteStore(store::FleetDirectory(data_dir_, fleet));
  }

 private:
  void Tell() const {
    News news{.standing = {.server_id = self_.id, .valid_until = cluster::Time::max()},
              .lease = lease_,
              .has_left = fleets_.empty()};
    news.standing.roster.servers = {self_};
    for (const std::string& fleet : fleets_) {
      news.standing.tenures[fleet] = {.surrender = self_.draining};
      news.standing.roster.fleets.push_back({.name = fleet, .owner = self_.id});
    }
    listener_(std::make_shared<const News>(std::move(news)));
  }

  const std::string data_dir_;
  const std::shared_ptr<const Lease> lease_ = std::make_shared<Lease>(cluster::Time::max());
  std::unique_ptr<store::Store> default_store_;
  std::mutex mutex_;
  store::ServerRow self_;
  std::set<std::string> fleets_ = {store::kDefaultFleet};
  Listener listener_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Council>> OpenLoneCouncil(const server::Options& options) {
  auto council = std::make_unique<LoneCouncil>(options.data_dir);
  GROVE_RETURN_IF_ERROR(council->Open());
  return council;
}

}  // namespace grove::hosting
