#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "grove/client/action.h"
#include "grove/client/clock.h"
#include "grove/client/connection.h"

namespace grove {

struct ExecutorOptions {
  // Required. Names this executor across its restarts; no two that run at once may share it.
  std::string executor_id;
  // The trees served, loaded or not: at least one ID, or a selector.
  std::vector<std::string> tree_ids;
  std::string selector;
  // An executor that has not reached the server for 0.9 of this halts its own actions. 100 ms to
  // one hour.
  Duration lease = std::chrono::seconds(2);
  // Hears of each new problem, such as a lost connection or lease, and gets OK each time it
  // connects. Called in order, on a thread that nothing else waits for. If unset, they go to
  // stderr.
  std::function<void(const absl::Status&)> on_status;
};

// What becomes of an action that a hold, a lost lease or a restart cut short.
enum class OnInterrupt {
  kAsk,     // The tree waits for Resolve. Right for "back up 0.3 m", which must not run twice.
  kResume,  // A new execution starts. Right for "drive to X".
  kFail,    // The leaf returns FAILURE.
};

struct ActionOptions {
  OnInterrupt on_interrupt = OnInterrupt::kAsk;
  // When an unconfirmed halt is reported as overdue. Longer than the lease; five leases if unset.
  std::optional<Duration> halt_timeout;
  // The pause between calls while the action returns Running. A halt does not wait for it.
  Duration period = std::chrono::milliseconds(10);
  // For pick, drop or dispense: once it has begun, it starts again in that run only after the tree
  // has had its result, or after Resolve. Requires kAsk.
  bool irreversible = false;
};

// Serves a robot's leaves. It connects, reconnects and keeps its lease by itself, and halts its
// actions if it cannot. No user code runs on the thread that does so.
//
// Add the leaves, then call Start or Run. After that, every method is thread-safe.
class Executor {
 public:
  Executor(ConnectionOptions connection, ExecutorOptions options);
  // Calls Shutdown.
  ~Executor();

  // A long action: the leaf is RUNNING until the first tick after its result.
  void AddAction(std::string leaf, ActionFunction action, ActionOptions options = {});
  void AddAction(std::string leaf, ActionFactory factory, ActionOptions options = {});
  // Builds each execution's `A` from copies of `args`; use std::ref to share an object.
  template <std::derived_from<Action> A, typename... Args>
  void AddAction(std::string leaf, ActionOptions options = {}, Args... args) {
    AddAction(std::move(leaf), ActionFactory([args...] { return std::make_unique<A>(args...); }),
              options);
  }
  // An action that may end at once. The tick waits until it first returns or calls SleepFor; if it
  // has not ended by then, it goes on as a long action.
  void AddPromptAction(std::string leaf, ActionFunction action, ActionOptions options = {});
  void AddPromptAction(std::string leaf, ActionFactory factory, ActionOptions options = {});
  // A short action that the tick waits for, so that it ends within the tick. It is never halted.
  void AddInstant(std::string leaf, ActionFunction action, ActionOptions options = {});
  // Like an instant action, but free of side effects: it may be asked any number of times.
  void AddQuery(std::string leaf, ActionFunction query);

  // Begins serving in the background; the server need not be up. Fails for options or leaves that
  // cannot work, or if called twice.
  absl::Status Start();
  // OK once the server has granted a lease. Else, after `timeout`, why it has not.
  absl::Status WaitUntilConnected(Duration timeout);
  // Blocks until Shutdown has finished (OK), or until the server has refused this executor for
  // good, as for a wrong token, and the actions have been halted (the refusal).
  absl::Status Wait();
  // Halts every action, waits until they are still, and gives the server up to a lease to take
  // their reports. Not to be called from an action or `on_status`.
  void Shutdown();

  // For main(): Start, Wait until SIGINT or SIGTERM, and Shutdown. It handles those two signals
  // while it runs.
  absl::Status Run();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace grove
