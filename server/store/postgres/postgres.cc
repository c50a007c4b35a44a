#include "server/store/postgres/postgres.h"

#include "server/status_macros.h"
#include "server/store/postgres/directory.h"
#include "server/store/postgres/fleet_store.h"
#include "server/store/postgres/schema.h"

namespace grove::store {
namespace {

// A plain role sees the rows of this view, though not what is in them.
constexpr char kReplicatesInStep[] =
    "SELECT current_setting('synchronous_standby_names') <> ''"
    " OR NOT EXISTS (SELECT FROM pg_stat_replication)";

class OpenedPostgres final : public Postgres {
 public:
  OpenedPostgres(std::shared_ptr<postgres::Pool> pool, std::chrono::milliseconds patience,
                 bool in_step)
      : pool_(std::move(pool)), patience_(patience), in_step_(in_step) {}

  std::string Describe() const override { return pool_->dialer()->url().Describe(); }
  bool replicates_in_step() const override { return in_step_; }

  std::unique_ptr<Directory> OpenDirectory() const override {
    return postgres::NewDirectory(pool_->dialer());
  }

  std::unique_ptr<Store> OpenFleet(const std::string& name, uint64_t epoch) const override {
    return postgres::NewFleetStore(pool_, name, epoch, patience_);
  }

 private:
  const std::shared_ptr<postgres::Pool> pool_;
  const std::chrono::milliseconds patience_;
  const bool in_step_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Postgres>> Postgres::Open(const std::string& url,
                                                         std::chrono::milliseconds patience) {
  GROVE_ASSIGN_OR_RETURN(postgres::Url parsed, postgres::Url::Parse(url));
  auto pool =
      std::make_shared<postgres::Pool>(std::make_shared<postgres::Dialer>(std::move(parsed)));
  std::unique_ptr<postgres::Connection> connection = pool->Take();
  const postgres::Deadline deadline(patience);
  GROVE_RETURN_IF_ERROR(postgres::EnsureSchema(*connection, deadline));
  GROVE_RETURN_IF_ERROR(postgres::CheckSchema(*connection, deadline));
  GROVE_ASSIGN_OR_RETURN(const postgres::Answer in_step,
                         connection->Query(kReplicatesInStep, {}, deadline));
  pool->Return(std::move(connection));
  return std::make_unique<OpenedPostgres>(std::move(pool), patience, in_step.Number(0) != 0);
}

}  // namespace grove::store
