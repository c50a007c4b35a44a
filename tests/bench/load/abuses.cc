#include "tests/bench/load/abuses.h"

#include <future>
#include <list>

namespace grove::bench {
namespace {

// In MiB, from the limits in docs/operating.md and docs/nodes.md.
constexpr double kBlackboardMib = 1;
constexpr double kXmlMib = 8;
// Defaults from models, and 128 bytes for each element and attribute.
constexpr double kCompilerMib = 16 + 700'000 * 128.0 / (1 << 20);
// The target for a small tree in docs/performance.md, which also covers a hold.
constexpr double kSmallTreeMib = 4000.0 / (1 << 20);
// A tree's 32 latest events, and those that may always wait for the store.
constexpr double kEventsMib = (32 * 160.0 + 2048) / (1 << 20);

constexpr int kDepotTrees = 20'000;
constexpr int kDepotZones = 2000;
constexpr int kWatchers = 250;
constexpr int kExecutorLimit = 100;
constexpr int kCallLimit = 500;
constexpr int kSpareTrees = 10;

void Quietly(const absl::Status& /*status*/) {}

std::string Numbered(int count, const std::function<std::string(int)>& part) {
  std::string text;
  for (int number = 0; number < count; ++number) text += part(number);
  return text;
}

std::string LargeText(int round) { return std::to_string(round) + std::string(250'000, 'x'); }

ConnectionOptions AsRogue(ConnectionOptions connection) {
  connection.token = kRogueToken;
  return connection;
}

absl::Status WriteToAll(const Controller& controller, const std::string& selector,
                        const Values& values) {
  v1::SetBlackboardRequest request;
  request.set_selector(selector);
  *request.mutable_values() = values.proto();
  return controller.SetBlackboard(request).status();
}

// Loads the tree if need be, lets it run with `values` for at most `time`, and halts it.
absl::Status RunOnce(const Controller& controller, const std::string& xml, const Values& values,
                     Duration time) {
  if (const auto loaded = controller.LoadTree("heavy", xml); !loaded.ok()) return loaded.status();
  absl::StatusOr<v1::RunRecord> run = controller.Run("heavy", "", values);
  if (run.ok()) run = controller.WaitForRun("heavy", run->run_id(), time);
  controller.Halt("heavy").IgnoreError();
  if (run.ok() && run->has_failure()) return absl::AbortedError(run->failure().message());
  return run.status();
}

Abuse::Deed ChangeInputs(const ConnectionOptions& connection) {
  return [controller = Must(Controller::Connect(connection))](int round) {
    return WriteToAll(controller, "fleet=victims", {{"input", LargeText(round)}});
  };
}

Abuse::Deed CopyALargeValue(const ConnectionOptions& connection) {
  // SequenceWithMemory yields between them, so that no one traversal passes its limit.
  const std::string scripts = Numbered(10, [](int script) {
    const auto copy = [&](int key) { return StrFormat("k%d_%d:=big;", script, key); };
    return "<Script code='" + Numbered(420, copy) + "'/>";
  });
  return [=, controller = Must(Controller::Connect(connection))](int round) {
    return RunOnce(controller, "<SequenceWithMemory>" + scripts + "</SequenceWithMemory>",
                   {{"big", LargeText(round)}}, kAbuseSpan);
  };
}

Abuse::Deed BindManyPorts(const ConnectionOptions& connection) {
  const auto executor = std::make_shared<Executor>(
      connection,
      ExecutorOptions{.executor_id = "heavy", .tree_ids = {"heavy"}, .on_status = Quietly});
  executor->AddAction("Work", [](ActionContext& context) { return context.SleepFor(1h); });
  Must(executor->Start());
  Must(executor->WaitUntilConnected(1min));
  const std::string work =
      "<Work" + Numbered(250, [](int port) { return StrFormat(" p%d='{list}'", port); }) + "/>";
  return [executor, work, controller = Must(Controller::Connect(connection))](int round) {
    return RunOnce(controller, "<Parallel>" + work + work + "</Parallel>",
                   {{"list", std::vector<bool>(60'000, round % 2 == 0)}}, 500ms);
  };
}

Abuse::Deed HoldManySelectors(const ConnectionOptions& connection) {
  const Controller controller = Must(Controller::Connect(connection));
  const auto pause = [controller](const std::string& hold_id, const std::string& selector) {
    v1::PauseRequest request;
    request.set_hold_id(hold_id);
    request.set_selector(selector);
    return controller.Pause(request).status();
  };
  ForEachConcurrently(0, kDepotZones, [&](int zone) {
    Must(pause(StrFormat("zone-%d", zone), StrFormat("site=depot,zone=%d", zone)));
  });
  ForEachConcurrently(0, kDepotTrees, [&](int number) {
    Must(controller.LoadTree(TreeId(number), kGuardTree,
                             {{"site", "depot"}, {"zone", std::to_string(number % kDepotZones)}}));
  });
  return [=](int round) {
    v1::ResumeRequest resume;
    resume.set_hold_id("fire");
    v1::HaltRequest halt;
    halt.set_selector("site=depot");
    if (round % 3 == 0) return pause("fire", "site=depot");
    return round % 3 == 1 ? controller.Resume(resume).status() : controller.Halt(halt).status();
  };
}

Abuse::Deed WatchALargeTree(const ConnectionOptions& connection) {
  const Controller controller = Must(Controller::Connect(connection));
  const std::string steps = Numbered(
      1999, [](int step) { return StrFormat("<Script name='step %d' code='x:=1'/>", step); });
  v1::LoadTreeRequest load;
  load.set_tree_id("watched");
  load.set_xml("<Sequence>" + steps + "</Sequence>");
  load.set_replace(true);
  Must(controller.LoadTree(load));
  const auto watchers = std::make_shared<std::list<std::jthread>>();
  return [=](int round) {
    while (watchers->size() < kWatchers) {
      watchers->emplace_back([controller](const std::stop_token& stop) {
        v1::WatchRequest request;
        request.set_tree_id("watched");
        controller.Watch(request, [](const auto&) { return true; }, {.stop = stop}).IgnoreError();
      });
    }
    // Each load sends every watcher a snapshot, and each tick an event for every node.
    return round % 10 == 9 ? controller.LoadTree(load).status()
                           : controller.Tick("watched").status();
  };
}

Abuse::Deed SendHostileXml(const ConnectionOptions& connection) {
  const auto sequence = [](int count, const std::function<std::string(int)>& child) {
    return "<Sequence>" + Numbered(count, child) + "</Sequence>";
  };
  const std::string ports = Numbered(250, [](int port) { return StrFormat(" p%d=''", port); });
  const std::string sum = Numbered(8000, [](int) { return "+a"; });
  // Each is just under the 4 MiB of one request, or near a limit on XML.
  const std::vector<std::string> files = {
      sequence(1990, [&](int) { return "<A" + ports + "/>"; }),
      sequence(60'000, [](int leaf) { return StrFormat("<MyOwnLeaf%06d/>", leaf); }),
      sequence(30'000, [](int key) { return StrFormat("<A p='{%0100d}'/>", key); }),
      sequence(250, [&](int) { return "<Script code='x:=a" + sum + "'/>"; }),
      "<LoopString queue='" + std::string(4'000'000, ';') + "'><A/></LoopString>",
      sequence(1'000'000, [](int) { return "<A/>"; }),
  };
  return [files, controller = Must(Controller::Connect(connection))](int round) {
    v1::ValidateTreeRequest request;
    request.set_xml(files[round % files.size()] + StrFormat("<!-- %d -->", round));
    return controller.ValidateTree(request).status();
  };
}

std::unique_ptr<Executor> StartExecutor(const ConnectionOptions& connection,
                                        const std::string& name) {
  auto executor = std::make_unique<Executor>(
      connection, ExecutorOptions{.executor_id = name, .tree_ids = {name}, .on_status = Quietly});
  executor->AddAction("Run", [](ActionContext&) { return true; });
  Must(executor->Start());
  return executor;
}

Abuse::Deed FloodExecutors(const ConnectionOptions& connection) {
  const auto executors = std::make_shared<std::vector<std::unique_ptr<Executor>>>();
  return [=](int round) {
    if (round < kExecutorLimit * 3 / 2) {
      executors->push_back(StartExecutor(AsRogue(connection), StrFormat("rogue-%d", round)));
    }
    return executors->back()->WaitUntilConnected(20ms);
  };
}

absl::Status ConnectARobot(const ConnectionOptions& connection) {
  return StartExecutor(connection, "newcomer")->WaitUntilConnected(3s);
}

std::shared_ptr<Feeder> RogueFeeder(const ConnectionOptions& connection) {
  return std::make_shared<Feeder>(
      Must(Feeder::Connect(AsRogue(connection), {.feeder_id = "rogue", .on_status = Quietly})));
}

Abuse::Deed FeedPhantomTrees(const ConnectionOptions& connection) {
  return [feeder = RogueFeeder(connection)](int round) {
    for (int tree = 0; tree < 1000; ++tree) {
      Must(feeder->Send({.values = {{"x", std::string(1000, 'x')}},
                         .tree_id = StrFormat("rogue-%d-%d", round % 100, tree)}));
    }
    return feeder->Flush(30s);
  };
}

Abuse::Deed FillOwnKeys(const ConnectionOptions& connection) {
  const Controller controller = Must(Controller::Connect(connection));
  for (const char* tree_id : {"rogue-1", "honest"}) {
    Must(controller.LoadTree(tree_id, kGuardTree, {{"site", "north"}}));
  }
  return [feeder = RogueFeeder(connection)](int round) {
    for (int key = 0; key < 100; ++key) {
      Must(feeder->Send({.values = {{StrFormat("k%d_%d", round, key), 1}}, .tree_id = "rogue-1"}));
    }
    return feeder->Flush(30s);
  };
}

absl::Status WriteToTheSite(const ConnectionOptions& connection) {
  const Controller controller = Must(Controller::Connect(connection));
  const absl::Status written = WriteToAll(controller, "site=north", {{"FireAlarm", true}});
  if (Must(controller.GetBlackboard("honest")).Has("FireAlarm")) return absl::OkStatus();
  return written.ok() ? absl::DataLossError("the write was acknowledged and not made") : written;
}

Abuse::Deed CancelCalls(const ConnectionOptions& connection) {
  const Controller controller = Must(Controller::Connect(connection));
  Must(controller.LoadTree("endless", "<Sleep msec='3600000'/>"));
  Must(controller.Run("endless", "order"));
  return [controller](int /*round*/) {
    v1::GetRunRequest request;
    request.set_tree_id("endless");
    request.mutable_wait()->set_seconds(600);
    std::stop_source cancel;
    std::vector<std::future<absl::Status>> calls(50);
    for (auto& call : calls) {
      call = std::async(std::launch::async, [&] {
        return controller.GetRun(request, {.stop = cancel.get_token()}).status();
      });
    }
    std::this_thread::sleep_for(50ms);
    cancel.request_stop();
    for (auto& call : calls) call.wait();
    return calls.back().get();
  };
}

absl::Status MakeACall(const ConnectionOptions& connection) {
  return Must(Controller::Connect(connection)).GetTree("endless").status();
}

}  // namespace

std::map<std::string, Abuse> Abuses() {
  return {
      {"harm-inputs",
       {.title = "40 trees of one executor with changing inputs of 250 kB",
        .memory_mib = 40 * kBlackboardMib + 3 * kStreamMib,
        .prepare = ChangeInputs,
        .victims = 40}},
      {"harm-copies",
       {.title = "A value of 250 kB copied to 4,200 keys",
        .memory_mib = kBlackboardMib + kXmlMib + kStreamMib,
        .prepare = CopyALargeValue}},
      {"harm-ports",
       {.title = "Two actions with 250 ports bound to 60,000 items",
        .memory_mib = kBlackboardMib + kXmlMib + 2 * kStreamMib,
        .prepare = BindManyPorts}},
      {"harm-holds",
       {.title = "Pause, Resume and Halt of 20,000 trees under 2,000 selector holds",
        .memory_mib =
            kDepotTrees * (kSmallTreeMib + kEventsMib) + kDepotZones * kSmallTreeMib + kStreamMib,
        .prepare = HoldManySelectors}},
      {"harm-watchers",
       {.title = "250 watchers of 2,000 nodes",
        .memory_mib = kXmlMib + kWatchers * kStreamMib,
        .prepare = WatchALargeTree}},
      {"harm-xml",
       {.title = "Hostile XML",
        .memory_mib = kXmlMib + kCompilerMib + kStreamMib,
        .prepare = SendHostileXml}},
      {"harm-executors",
       {.title = "One token floods executors",
        .memory_mib = kExecutorLimit * kStreamMib,
        .prepare = FloodExecutors,
        .server_flags = {"--max-executors", std::to_string(kExecutorLimit)},
        .need = "another robot connects",
        .try_need = ConnectARobot}},
      {"harm-phantoms",
       {.title = "One token feeds 100,000 trees that are not loaded",
        .memory_mib = kSpareTrees * kBlackboardMib + kStreamMib,
        .prepare = FeedPhantomTrees,
        .server_flags = {"--max-trees", std::to_string(kBystanders + kSpareTrees)}}},
      {"harm-keys",
       {.title = "One token fills its tree's keys",
        .memory_mib = 2 * kBlackboardMib + kStreamMib,
        .prepare = FillOwnKeys,
        .need = "a site-wide write reaches another tree",
        .try_need = WriteToTheSite}},
      {"harm-cancels",
       {.title = "A flood of cancelled calls",
        .memory_mib = kBlackboardMib + kStreamMib,
        .prepare = CancelCalls,
        .server_flags = {"--max-calls", std::to_string(kCallLimit)},
        .need = "another call is answered",
        .try_need = MakeACall}},
  };
}

}  // namespace grove::bench
