#include "server/store/postgres/fleet_store.h"

#include <atomic>
#include <map>

#include "server/status_macros.h"
#include "server/store/format.h"
#include "server/store/postgres/history_cache.h"
#include "server/store/postgres/history_reader.h"

namespace grove::store::postgres {
namespace {

constexpr size_t kBytesPerScan = size_t{1} << 20;
constexpr size_t kSlowestBytesPerSecond = size_t{4} << 20;

// Of the whole process, so that they also grow from one store of an epoch to another.
uint64_t NextAttempt() {
  static std::atomic<uint64_t> attempts = 0;
  return ++attempts;
}

Writes StateWrites(const Batch& batch) {
  std::map<std::pair<Table, std::string_view>, const Change*> latest;
  for (const Change& change : batch) {
    if (change.table != Table::kHistory) latest[{change.table, change.key}] = &change;
  }
  Writes writes;
  for (const auto& each : latest) {
    const Change& change = *each.second;
    if (change.value) {
      writes.PutState(change.table, change.key, Seal(change.key, *change.value));
    } else {
      writes.PutState(change.table, change.key, std::nullopt);
    }
  }
  return writes;
}

class FleetStore final : public Store {
 public:
  FleetStore(std::shared_ptr<Pool> pool, const std::string& name, uint64_t epoch,
             std::chrono::milliseconds patience)
      : pool_(std::move(pool)), epoch_(epoch), patience_(patience) {
    expectation_->fleet = name;
  }

  absl::Status Scan(Table table, Visitor visit) override {
    const Dialer& source = *pool_->dialer();
    const char* name = kTableNames[static_cast<size_t>(table)];
    for (std::string first_key;;) {
      deadline_ = Deadline(patience_);
      GROVE_ASSIGN_OR_RETURN(const Answer page, Call("scan", [&](Arguments& arguments) {
                               arguments.Number(static_cast<uint64_t>(table));
                               arguments.Bytes(first_key).Number(kBytesPerScan);
                             }));
      const std::vector<Nullable> keys = page.List(0);
      const std::vector<Nullable> values = page.List(1);
      for (size_t i = 0; i < keys.size(); ++i) {
        GROVE_ASSIGN_OR_RETURN(const auto row, Unseal(source, name, *keys[i], *values[i]));
        if (const absl::Status visited = visit(*keys[i], row); !visited.ok()) {
          return source.Error(absl::StatusCode::kDataLoss,
                              "it is damaged (" + std::string(visited.message()) + ")");
        }
      }
      // What has been read must not be lost either. An attempt in doubt may yet be.
      if (!in_doubt_) expectation_->commits = page.Number(3);
      if (page.Number(2) == 0) return absl::OkStatus();
      first_key = std::string(*keys.back()) + '\0';
    }
  }

  absl::Status Commit(const Batch& batch) override {
    size_t bytes = 0;
    for (const Change& change : batch) bytes += change.value ? change.value->size() : 0;
    deadline_ = Deadline(patience_ + std::chrono::seconds(bytes / kSlowestBytesPerSecond));
    absl::Status status = Attempt(batch);
    in_doubt_ = !status.ok();
    if (in_doubt_) history_.reset();
    return status;
  }

  absl::StatusOr<std::unique_ptr<HistoryReader>> OpenHistory() override {
    return NewHistoryReader(pool_, expectation_, patience_);
  }

 private:
  absl::Status Attempt(const Batch& batch) {
    // After this no earlier attempt can land, so the history stays as it is then read.
    if (in_doubt_) GROVE_RETURN_IF_ERROR(Send({}));
    if (!history_) history_.emplace(std::bind_front(&FleetStore::Call, this), *pool_->dialer());
    Writes writes = StateWrites(batch);
    GROVE_RETURN_IF_ERROR(history_->Write(batch, writes));
    return Send(writes);
  }

  absl::Status Send(const Writes& writes) {
    GROVE_ASSIGN_OR_RETURN(const Answer answer, Call("store", [&](Arguments& arguments) {
                             writes.AppendTo(arguments.Number(NextAttempt()));
                           }));
    expectation_->commits = answer.Number(0);
    return absl::OkStatus();
  }

  absl::StatusOr<Answer> Call(std::string_view procedure,
                              absl::FunctionRef<void(Arguments&)> add_arguments) {
    Arguments arguments = expectation_->BeginArguments(epoch_);
    add_arguments(arguments);
    return connection_.Call(procedure, arguments, deadline_);
  }

  const std::shared_ptr<Pool> pool_;
  const uint64_t epoch_;
  const std::chrono::milliseconds patience_;
  const std::shared_ptr<Expectation> expectation_ = std::make_shared<Expectation>();
  Connection connection_{pool_->dialer()};
  Deadline deadline_{patience_};  // Of the Commit, or the page of a Scan, that is under way.
  std::optional<HistoryCache> history_;
  bool in_doubt_ = false;  // The last Commit failed.
};

}  // namespace

std::unique_ptr<Store> NewFleetStore(std::shared_ptr<Pool> pool, const std::string& name,
                                     uint64_t epoch, std::chrono::milliseconds patience) {
  return std::make_unique<FleetStore>(std::move(pool), name, epoch, patience);
}

}  // namespace grove::store::postgres
