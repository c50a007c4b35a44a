#include "grove/client/executor.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "grove/client/internal/boot_clock.h"
#include "grove/client/internal/dialer.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/execution.h"
#include "grove/client/internal/executor_session.h"
#include "grove/client/internal/link.h"
#include "grove/client/internal/status_reporter.h"
#include "grove/client/internal/stop_signals.h"
#include "grove/client/internal/thread_pool.h"
#include "grove/client/internal/wire_check.h"
#include "grove/engine/utf8.h"

namespace grove {
namespace {

using client_internal::After;
using client_internal::BootTime;
using client_internal::CheckId;
using client_internal::Quoted;
using client_internal::ToProto;

constexpr Duration kCloseGrace = std::chrono::milliseconds(500);

// Two heartbeats' time, which leaves most of a lease for finding another server.
Duration PatienceFor(Duration lease) {
  return std::min<Duration>(lease / 4, std::chrono::seconds(2));
}

struct Leaf {
  v1::LeafKind kind;
  ActionFactory factory;
  ActionOptions options;
};

absl::Status Check(const ExecutorOptions& options) {
  absl::Status status = CheckId("executor_id", options.executor_id);
  for (const std::string& id : options.tree_ids) status.Update(CheckId("a tree ID", id));
  if (options.tree_ids.empty() && options.selector.empty()) {
    status.Update(absl::InvalidArgumentError("an executor needs tree_ids or a selector"));
  }
  if (!utf8::IsValid(options.selector)) {
    status.Update(absl::InvalidArgumentError("the selector is not UTF-8"));
  }
  if (options.lease < std::chrono::milliseconds(100) || options.lease > std::chrono::hours(1)) {
    status.Update(absl::InvalidArgumentError("the lease must be from 100 ms to one hour"));
  }
  return status;
}

absl::Status Check(const std::string& name, const Leaf& leaf, Duration lease) {
  const char* problem = nullptr;
  if (!leaf.factory) problem = " has no code";
  if (leaf.options.period <= Duration::zero()) problem = " needs a positive period";
  if (leaf.options.halt_timeout && *leaf.options.halt_timeout <= lease) {
    problem = " needs a halt_timeout that is longer than the lease";
  }
  if (leaf.options.irreversible && leaf.options.on_interrupt != OnInterrupt::kAsk) {
    problem = " is irreversible, so its on_interrupt must be kAsk";
  }
  if (problem) return absl::InvalidArgumentError(absl::StrCat("leaf ", Quoted(name), problem));
  return CheckId("a leaf's name", name);
}

v1::Hello MakeIdentity(const ExecutorOptions& options, const std::map<std::string, Leaf>& leaves) {
  v1::Hello hello;
  hello.set_executor_id(options.executor_id);
  hello.set_process_id(client_internal::NewProcessId());
  *hello.mutable_lease() = ToProto(options.lease);
  *hello.mutable_tree_ids() = {options.tree_ids.begin(), options.tree_ids.end()};
  hello.set_selector(options.selector);
  for (const auto& [name, leaf] : leaves) {
    v1::Offer& offer = *hello.add_offers();
    offer.set_leaf(name);
    offer.set_kind(leaf.kind);
    offer.set_irreversible(leaf.options.irreversible);
    const OnInterrupt policy = leaf.options.on_interrupt;
    offer.set_on_interrupt(policy == OnInterrupt::kResume ? v1::Offer::RESUME
                           : policy == OnInterrupt::kFail ? v1::Offer::FAIL
                                                          : v1::Offer::ASK);
    if (const auto& timeout = leaf.options.halt_timeout) {
      *offer.mutable_halt_timeout() = ToProto(*timeout);
    }
  }
  return hello;
}

}  // namespace

// Joins the session to a link, and to a thread for each execution.
class Executor::Impl final : private client_internal::Link::Protocol {
 public:
  Impl(ConnectionOptions connection, ExecutorOptions options)
      : connection_(std::move(connection)),
        options_(std::move(options)),
        reporter_("executor " + Quoted(options_.executor_id), options_.on_status) {}

  void Add(std::string name, Leaf leaf) {
    const std::lock_guard lock(mutex_);
    const std::string subject = "leaf " + Quoted(name);
    if (session_) {
      return reporter_.Report(absl::FailedPreconditionError(subject + " was added after Start"));
    }
    setup_.Update(Check(name, leaf, options_.lease));
    if (!leaves_.emplace(std::move(name), std::move(leaf)).second) {
      setup_.Update(absl::InvalidArgumentError(subject + " was added twice"));
    }
  }

  absl::Status Start() {
    const std::lock_guard lock(mutex_);
    if (session_ || shut_down_)
      return absl::FailedPreconditionError("an executor starts only once");
    absl::StatusOr<client_internal::Dialer> dialer = client_internal::Dialer::Create(connection_);
    setup_.Update(Check(options_));
    setup_.Update(dialer.status());
    if (!setup_.ok()) return setup_;
    session_.emplace(MakeIdentity(options_, leaves_));
    last_problem_ =
        absl::UnavailableError("no answer yet from the server at " + connection_.address);
    link_ = std::make_unique<client_internal::Link>(
        *std::move(dialer), "/grove.v1.RobotService/Execute", static_cast<Protocol&>(*this), mutex_,
        PatienceFor(options_.lease));
    return absl::OkStatus();
  }

  absl::Status WaitUntilConnected(Duration timeout) {
    std::unique_lock lock(mutex_);
    if (!session_) return last_problem_;
    changed_.wait_until(lock, After(Clock::now(), timeout),
                        [this] { return session_->connected() || !refusal_.ok() || shut_down_; });
    if (shut_down_) return absl::FailedPreconditionError("the executor has shut down");
    return session_->connected() ? absl::OkStatus() : last_problem_;
  }

  // Unset if it is still serving at `deadline`.
  std::optional<absl::Status> WaitUntil(Time deadline) {
    std::unique_lock lock(mutex_);
    if (!session_) return last_problem_;
    const auto ended = [this] { return shut_down_ || (!refusal_.ok() && running_.empty()); };
    if (!changed_.wait_until(lock, deadline, ended)) return std::nullopt;
    return refusal_;
  }

  void Shutdown() {
    const std::lock_guard only_caller(shutdown_mutex_);
    std::unique_lock lock(mutex_);
    if (session_ && !shut_down_) {
      session_->Shutdown("the executor is shutting down");
      Dispatch();
      link_->Pump(BootTime());
      changed_.wait(lock, [this] { return running_.empty(); });
      changed_.wait_for(lock, options_.lease,
                        [this] { return session_->settled() || !refusal_.ok(); });
      lock.unlock();
      link_->Close(kCloseGrace);
      lock.lock();
    }
    shut_down_ = true;
    changed_.notify_all();
  }

 private:
  class Running final : public client_internal::Execution {
   public:
    Running(Impl& executor, v1::StartAction start, const Leaf& leaf)
        // The factory is the user's, so it is neither copied nor destroyed on the I/O thread.
        : Execution(
              std::move(start), [&leaf] { return leaf.factory(); }, Clock::now()),
          executor_(executor),
          period_(leaf.options.period) {}

    void Work() {
      // If the process was frozen since the Start, the lease may be gone.
      executor_.Change([](auto& session) { session.OnTime(BootTime()); });
      std::optional<v1::Report> end;
      while (!(end = Step())) AwaitNextStep(period_);
      executor_.Change([&](auto& session) {
        session.OnEnded(*end);
        executor_.running_.erase(id());
        executor_.changed_.notify_all();
      });
    }

   private:
    void OnProgress(const google::protobuf::Struct& progress) override {
      executor_.Change([&](auto& session) { session.OnProgress(id(), progress); });
    }
    void OnOutputs(const google::protobuf::Struct& outputs) override {
      executor_.Change([&](auto& session) { session.OnOutputs(id(), outputs); });
    }
    void OnAnswered() override {
      executor_.Change([&](auto& session) { session.OnAnswered(id()); });
    }
    void OnHaltFailed(const std::string& cause) override {
      executor_.reporter_.Report(absl::InternalError(
          absl::StrCat("the halt of ", id(), " stays unconfirmed, as its handler threw: ", cause)));
    }

    Impl& executor_;
    const Duration period_;
  };

  // Applies `change` to the session from an action's thread.
  template <typename Function>
  void Change(const Function& change) {
    const std::lock_guard lock(mutex_);
    change(*session_);
    Dispatch();
    link_->Pump(BootTime());
  }

  void Dispatch() {
    while (std::optional<v1::ExecuteResponse> command = session_->NextCommand()) {
      if (command->has_start()) {
        Begin(std::move(*command->mutable_start()));
      } else if (command->has_update()) {
        running_.at(command->update().execution_id())->Update(command->update().inputs());
      } else {
        const std::shared_ptr<Running>& running = running_.at(command->halt().execution_id());
        if (running->RequestStop(command->halt().reason())) {
          pool_.Post([running] { running->FireStopToken(); });
        }
      }
    }
  }

  void Begin(v1::StartAction start) {
    const auto leaf = leaves_.find(start.leaf());
    if (leaf == leaves_.end()) {
      v1::Report end;
      end.set_execution_id(start.execution_id());
      end.set_state(v1::Report::NOT_STARTED);
      return session_->OnEnded(end);
    }
    auto running = std::make_shared<Running>(*this, std::move(start), leaf->second);
    running_.emplace(running->id(), running);
    pool_.Post([running] { running->Work(); });
  }

  void OnOpened(Time now) override {
    OnTime(now);
    session_->OnStreamOpened(now);
  }

  void OnClosed(const absl::Status& status, bool final) override {
    session_->OnStreamClosed();
    if (final) {
      refusal_ = status;
      session_->Shutdown("the server refused the executor");
      Dispatch();
    }
    last_problem_ = status;
    reporter_.Report(status);
    changed_.notify_all();
  }

  void OnRequestLimit(size_t limit) override { session_->OnRequestLimit(limit); }

  google::protobuf::MessageLite& inbox() override { return response_; }

  void OnMessage(Time now) override {
    OnTime(now);
    const bool was_connected = session_->connected();
    if (session_->IsOutdated(response_.welcome(), now)) {
      reporter_.Report(absl::UnavailableError("a former owner of the fleet has answered"));
    }
    session_->OnResponse(response_, now);
    Dispatch();
    if (!was_connected && session_->connected()) reporter_.Report(absl::OkStatus());
    if (response_.has_welcome() || response_.has_acknowledgement()) changed_.notify_all();
  }

  void OnTime(Time now) override {
    const bool had_lease = session_->lease_end().has_value();
    session_->OnTime(now);
    Dispatch();
    if (had_lease && !session_->lease_end()) {
      reporter_.Report(absl::DeadlineExceededError("the lease ran out, so every action is halted"));
    }
  }

  const google::protobuf::MessageLite* NextMessage(Time now) override {
    request_ = session_->NextRequest(now);
    return request_ ? &*request_ : nullptr;
  }

  bool streaming() const override { return session_->streaming(); }
  Time next_deadline() const override { return session_->next_deadline(); }

  const ConnectionOptions connection_;
  const ExecutorOptions options_;
  std::mutex shutdown_mutex_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Leaf> leaves_;
  absl::Status setup_;
  absl::Status last_problem_ = absl::FailedPreconditionError("the executor has not been started");
  absl::Status refusal_;
  bool shut_down_ = false;
  // Set by Start.
  std::optional<client_internal::ExecutorSession> session_;
  std::unordered_map<std::string, std::shared_ptr<Running>> running_;
  v1::ExecuteResponse response_;
  std::optional<v1::ExecuteRequest> request_;
  std::unique_ptr<client_internal::Link> link_;
  // Last, so that their threads end first.
  client_internal::StatusReporter reporter_;
  client_internal::ThreadPool pool_;
};

Executor::Executor(ConnectionOptions connection, ExecutorOptions options)
    : impl_(std::make_unique<Impl>(std::move(connection), std::move(options))) {}

Executor::~Executor() { Shutdown(); }

void Executor::AddAction(std::string leaf, ActionFunction action, ActionOptions options) {
  AddAction(std::move(leaf), client_internal::FactoryOf(std::move(action)), options);
}

void Executor::AddAction(std::string leaf, ActionFactory factory, ActionOptions options) {
  impl_->Add(std::move(leaf), {v1::ACTION, std::move(factory), options});
}

void Executor::AddPromptAction(std::string leaf, ActionFunction action, ActionOptions options) {
  AddPromptAction(std::move(leaf), client_internal::FactoryOf(std::move(action)), options);
}

void Executor::AddPromptAction(std::string leaf, ActionFactory factory, ActionOptions options) {
  impl_->Add(std::move(leaf), {v1::PROMPT, std::move(factory), options});
}

void Executor::AddInstant(std::string leaf, ActionFunction action, ActionOptions options) {
  impl_->Add(std::move(leaf),
             {v1::INSTANT, client_internal::FactoryOf(std::move(action)), options});
}

void Executor::AddQuery(std::string leaf, ActionFunction query) {
  impl_->Add(std::move(leaf), {v1::QUERY, client_internal::FactoryOf(std::move(query)), {}});
}

absl::Status Executor::Start() { return impl_->Start(); }

absl::Status Executor::WaitUntilConnected(Duration timeout) {
  return impl_->WaitUntilConnected(timeout);
}

absl::Status Executor::Wait() {
  return impl_->WaitUntil(After(Clock::now(), Duration::max())).value_or(absl::OkStatus());
}

void Executor::Shutdown() { impl_->Shutdown(); }

absl::Status Executor::Run() {
  std::optional<absl::Status> end;
  {
    // Gone before Shutdown, so that a second signal ends a process whose action will not stop.
    const client_internal::StopSignals signals;
    if (absl::Status status = Start(); !status.ok()) return status;
    // A signal handler may not wake a condition variable.
    constexpr Duration kSignalPoll = std::chrono::milliseconds(20);
    while (!end && !signals.received()) end = impl_->WaitUntil(Clock::now() + kSignalPoll);
  }
  Shutdown();
  return end.value_or(absl::OkStatus());
}

}  // namespace grove
