#include <fmt/format.h>
#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <random>
#include <thread>

#include "server/hosting/council.h"
#include "server/log.h"
#include "server/status_macros.h"
#include "server/store/data_directory.h"
#include "server/store/postgres/postgres.h"

namespace grove::hosting {
namespace {

using server::Log;
using server::LogLevel;
using server::SinceBoot;

constexpr auto kTimeToJoin = std::chrono::seconds(10);
constexpr auto kLongestNewsMayWait = std::chrono::seconds(5);

// Drives a Steward against PostgreSQL, on a thread and a connection of its own.
class SharedCouncil final : public Council {
 public:
  SharedCouncil(std::unique_ptr<store::Postgres> database, std::chrono::milliseconds lease)
      : database_(std::move(database)), directory_(database_->OpenDirectory()), term_(lease) {}

  ~SharedCouncil() override { Halt(); }

  bool shared() const override { return true; }
  bool durable() const override { return true; }
  std::string Describe() const override { return "keeping state in " + database_->Describe(); }

  absl::Status Join(const std::string& address, Listener listener) override {
    std::random_device random;
    std::unique_lock lock(mutex_);
    steward_.emplace(cluster::Steward::Settings{
        fmt::format("{:08x}{:04x}", random(), random() >> 16), address, GROVE_VERSION, term_});
    steward_->Create(store::kDefaultFleet);
    listener_ = std::move(listener);
    thread_ = std::thread([this] { Run(); });
    if (wake_.wait_for(lock, kTimeToJoin,
                       [this] { return lease_ != nullptr && lease_->Holds(); })) {
      return absl::OkStatus();
    }
    return absl::UnavailableError(
        fmt::format("cannot join the servers of {}: {}", database_->Describe(),
                    failure_.ok() ? "it answers too slowly for --owner-lease-ms"
                                  : std::string(failure_.message())));
  }

  void Create(const std::string& fleet) override {
    Change([&] { steward_->Create(fleet); });
  }
  void Witness(const std::string& fleet, uint64_t commits) override {
    Change([&] { steward_->Witness(fleet, commits); });
  }
  void Release(const std::string& fleet, uint64_t epoch) override {
    Change([&] { steward_->Release(fleet, epoch); });
  }
  void Drain() override {
    Change([&] { steward_->Drain(); });
  }
  void Stop() override { Halt(); }

  absl::StatusOr<std::unique_ptr<store::Store>> OpenStore(const std::string& fleet,
                                                          uint64_t epoch) override {
    return database_->OpenFleet(fleet, epoch);
  }

 private:
  void Change(absl::FunctionRef<void()> change) {
    const std::lock_guard lock(mutex_);
    change();
    wake_.notify_all();
  }

  void Halt() {
    Change([this] { stopped_ = true; });
    if (thread_.joinable()) thread_.join();
  }

  void Run() {
    pthread_setname_np(pthread_self(), "grove-lease");
    std::unique_lock lock(mutex_);
    while (!stopped_ && !steward_->has_left()) {
      const cluster::Time now = SinceBoot();
      if (const bool stuck = ListenerIsStuck(now); stuck || now < steward_->next_errand()) {
        wake_.wait_for(lock, stuck ? cluster::Time(term_) / 10 : steward_->next_errand() - now);
        continue;
      }
      const auto unix_ms =
          std::chrono::duration_cast<std::chrono::milliseconds>(server::UnixTime());
      const store::Errand errand = steward_->Begin(now, unix_ms.count());
      TakeLease();
      lock.unlock();
      const absl::StatusOr<store::Roster> roster = directory_->Exchange(errand, term_);
      lock.lock();
      steward_->End(roster, SinceBoot());
      TakeLease();
      NoteFailure(roster.status());
      const auto news =
          std::make_shared<const News>(News{steward_->standing(), lease_, steward_->has_left()});
      if (unread_.expired()) {
        unread_ = news;
        unread_since_ = SinceBoot();
      }
      listener_(news);
      wake_.notify_all();
    }
  }

  bool ListenerIsStuck(cluster::Time now) const {
    return !unread_.expired() && now > unread_since_ + kLongestNewsMayWait;
  }

  // A former ID's lease is over before any errand can evict it.
  void TakeLease() {
    const cluster::Standing& standing = steward_->standing();
    if (std::exchange(leaseholder_, standing.server_id) != standing.server_id) {
      if (lease_ != nullptr) lease_->Set({});
      lease_ = std::make_shared<Lease>(cluster::Time());
    }
    lease_->Set(standing.valid_until);
  }

  void NoteFailure(const absl::Status& status) {
    if (std::exchange(failure_, status).code() == status.code()) return;
    if (status.ok()) return Log(LogLevel::kInfo, "database_back", database_->Describe());
    Log(LogLevel::kError, "database_lost", std::string(status.message()));
  }

  const std::unique_ptr<store::Postgres> database_;
  const std::unique_ptr<store::Directory> directory_;
  const std::chrono::milliseconds term_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::optional<cluster::Steward> steward_;
  std::string leaseholder_;
  std::shared_ptr<Lease> lease_;
  absl::Status failure_;
  Listener listener_;
  std::weak_ptr<const News> unread_;
  cluster::Time unread_since_ = {};
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Council>> OpenSharedCouncil(const server::Options& options) {
  GROVE_ASSIGN_OR_RETURN(std::unique_ptr<store::Postgres> database,
                         store::Postgres::Open(options.store));
  if (!database->replicates_in_step()) {
    Log(LogLevel::kWarning, "asynchronous_standby",
        "commits do not wait for the database's standby, so its promotion can lose what was "
        "acknowledged: set synchronous_standby_names");
  }
  return std::make_unique<SharedCouncil>(std::move(database),
                                         std::chrono::milliseconds(options.owner_lease_ms));
}

}  // namespace grove::hosting
