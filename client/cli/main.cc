#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/offline/commands.h"
#include "client/cli/options.h"
#include "client/cli/terminal.h"
#include "grove/engine/utf8.h"

namespace grove::cli {
namespace {

constexpr char kFooter[] = R"(A VALUE is JSON (true, 0.5, {"x":1}, "7") or else text.
A DURATION is such as 500ms, 2s or 1m, or a number of seconds.
A TIME is such as '2031-05-17 08:00', or 2h for that long ago.
A SELECTOR is such as site=north,kind=forklift, or * for every tree.

Exit codes:
  0  done
  1  the tree, run or check failed, or no loaded tree matched
  2  bad command line; nothing was sent
  3  the server refused the request
  4  no answer; the request may have taken effect
  5  a halt is not confirmed; the robot may still be moving
  6  a rollout found the new revision worse, and went back
  7  a rollout stopped part of the way)";

// Declares the commands, parses into Arguments and runs the one that was chosen.
class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1)->fallthrough()->footer(kFooter);
    app_.set_version_flag("--version", "grove " GROVE_VERSION);
    AddConnectionOptions();
    AddDriving();
    AddHolding();
    AddRevising();
    AddInspecting();
    AddDebugging();
    AddTesting();
  }

  int Run(int argc, char** argv) {
    try {
      if (!std::all_of(argv + 1, argv + argc, utf8::IsValid)) {
        throw CLI::ValidationError("the command line is not UTF-8");
      }
      app_.parse(argc, argv);
      for (const auto& [command, required] : target_required_) {
        if (command->parsed()) CheckTarget(command, required);
      }
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      std::cerr << "grove: " << Printable(error.what()) << "\nRun with --help for the usage.\n";
      return kExitUsage;
    }
    if (chosen_) return chosen_();
    std::cerr << app_.help();
    return kExitUsage;
  }

 private:
  CLI::App* Add(const char* name, const char* description, std::function<int()> run) {
    return app_.add_subcommand(name, description)
        ->group(group_)
        ->footer("Run grove --help for the connection options, --json and the exit codes.")
        ->callback([this, run = std::move(run)] { chosen_ = run; });
  }

  CLI::App* Add(const char* name, const char* description, Command* command) {
    return Add(name, description, [this, command] { return RunCommand(command, args_); });
  }

  CLI::Option* AddTree(CLI::App* command) {
    return AddName(command, "TREE_ID", args_.tree_id, "The tree");
  }

  CLI::Option* AddSelector(CLI::App* command) {
    return AddName(command, "-l,--selector", args_.selector, "Every tree with these labels")
        ->type_name("SELECTOR");
  }

  // TREE_ID or --selector. Returns the latter.
  CLI::Option* AddTarget(CLI::App* command, bool required) {
    AddTree(command);
    target_required_[command] = required;
    return AddSelector(command);
  }

  // After --selector, the word in TREE_ID's place belongs to what follows it.
  void ShiftPositionals(const CLI::App* command) {
    const auto takes = [command](const char* name) {
      return command->get_option_no_throw(name) != nullptr;
    };
    if (takes("FILE")) {
      args_.files.insert(args_.files.begin(), std::exchange(args_.tree_id, ""));
    } else if (takes("OUTCOME")) {
      if (!args_.outcome.empty()) args_.values.push_back(args_.outcome);
      args_.outcome = std::exchange(args_.tree_id, "");
    } else if (takes("VALUES") && args_.tree_id.find('=') != std::string::npos) {
      args_.values.push_back(std::exchange(args_.tree_id, ""));
    }
  }

  void CheckTarget(const CLI::App* command, bool required) {
    if (!args_.selector.empty() && !args_.tree_id.empty()) ShiftPositionals(command);
    if (args_.tree_id.empty() ? required && args_.selector.empty() : !args_.selector.empty()) {
      throw CLI::ValidationError("give either TREE_ID or --selector");
    }
  }

  void AddValues(CLI::App* command, const char* description) {
    command->add_option("VALUES", args_.values, description)->type_name("KEY=VALUE");
  }

  CLI::Option* AddExpiry(CLI::App* command) {
    auto* ttl = AddDuration(command, "--ttl", args_.ttl, "When the values become unknown");
    AddPairs(command, "--on-expiry", args_.on_expiry, "What a key takes then instead")->needs(ttl);
    return ttl;
  }

  void AddWait(CLI::App* command) {
    AddDuration(command, "--wait", args_.wait, "How long to wait for robots to confirm (5s)");
  }

  void AddReason(CLI::App* command) {
    command->add_option("--reason", args_.reason, "For the history");
  }

  CLI::Option* AddLimit(CLI::App* command, const char* description) {
    return command->add_option("--limit", args_.limit, description)->check(CLI::Range(1, 1000000));
  }

  // Returns FILE.
  CLI::Option* AddSource(CLI::App* command) {
    command->add_option("--main-tree", args_.main_tree, "The ID of the <BehaviorTree> to run");
    command->add_flag("--strict", args_.strict, "Refuse leaves that are not declared");
    return command->add_option("FILE", args_.files,
                               "The tree or a .btproj, then further files or folders to search");
  }

  void AddConnectionOptions() {
    ConnectionOptions& connection = args_.connection;
    AddName(&app_, "--server", connection.address, "Default: GROVE_SERVER, or 127.0.0.1:50051")
        ->type_name("HOST:PORT[,...]");
    AddName(&app_, "--fleet", connection.fleet, "Default: GROVE_FLEET, or default")
        ->type_name("NAME");
    app_.add_option("--token", connection.token, "Prefer GROVE_TOKEN, which `ps` does not show");
    app_.add_option("--ca", connection.ca_file, "Use TLS, trusting this CA (GROVE_CA)")
        ->type_name("FILE");
    app_.add_option("--cert", connection.cert_file, "A certificate for mutual TLS (GROVE_CERT)")
        ->type_name("FILE");
    app_.add_option("--key", connection.key_file, "Its private key (GROVE_KEY)")->type_name("FILE");
    app_.add_flag("--tls", connection.tls, "Use TLS, trusting the system's CAs");
    AddDuration(&app_, "--timeout", args_.timeout,
                "The limit on each call, on watch and on run --wait");
    app_.add_flag("--json", args_.json, "Print JSON, a line for each reply");
  }

  void AddDriving() {
    group_ = "Drive trees";
    auto* load = Add("load", "Load a tree from XML files", Load);
    auto* fleet = AddTarget(load, true);
    AddSource(load);
    AddName(load, "--revision", args_.revision, "Sources that the server has, in place of FILE");
    AddPairs(load, "--label", args_.labels, "A label for selectors; may be repeated")
        ->excludes(fleet);
    AddPairs(load, "--set", args_.values, "A first blackboard value; may be repeated");
    load->add_flag("--replace", args_.replace, "Halt the tree of this ID and take its place");
    load->add_flag("--when-idle", args_.when_idle, "Replace it between runs, and keep its queue");
    load->add_flag("--freeze-timers-when-held", args_.freeze_timers,
                   "Do not count held time in a Timeout; =false undoes it");
    AddDuration(load, "--tick-timeout", args_.tick_timeout,
                "Hold a run that is not ticked for this long");
    AddDuration(load, "--answer-timeout", args_.answer_timeout,
                "How long a query may take (500ms)");

    auto* tick = Add("tick", "Tick once", Tick);
    auto* many = AddTarget(tick, true);
    AddValues(tick, "Written before the tick");
    AddExpiry(tick)->excludes(many);
    AddName(tick, "--run", args_.run_id, "The run's ID, which makes a retry safe")->excludes(many);
    tick->add_flag("--exactly-once", args_.exactly_once, "Traverse once, even if a node yields")
        ->excludes(many);

    auto* run = Add("run", "Have the server tick a tree until it ends", cli::Run);
    AddTree(run)->required();
    AddValues(run, "Written before the first tick");
    AddName(run, "--run", args_.run_id, "The run's ID, which makes a retry safe");
    AddPairs(run, "--input", args_.inputs, "A key for this run only; may be repeated");
    run->add_flag("--fresh", args_.fresh, "First clear what nodes have written");
    auto* queue = run->add_flag("--queue", args_.queue, "Wait for its turn if the tree is busy");
    run->add_flag("--preempt", args_.preempt, "The same, but halt a run of lower priority")
        ->excludes(queue);
    run->add_option("--priority", args_.priority, "Higher goes first (0)");
    AddDuration(run, "--period", args_.period, "How often to tick while the tree polls (100ms)");
    run->add_flag("--wait", args_.wait_for_end,
                  "Wait for the end, and exit 1 unless it is a success");

    auto* set = Add("set", "Write blackboard values", Set);
    AddTarget(set, true);
    AddValues(set, "Written all or nothing");
    AddExpiry(set);
    AddReason(set);

    auto* halt = Add("halt", "Stop and reset trees", Halt);
    AddTarget(halt, true);
    AddName(halt, "--run", args_.run_id, "Halt or cancel only this run, and keep the queue");
    halt->add_option("--reason", args_.reason, "For the robot and the run's record");
    AddWait(halt);

    auto* unload = Add("unload", "Halt a tree and remove it", Unload);
    AddTree(unload)->required();
    AddWait(unload);
  }

  void AddHolding() {
    group_ = "Hold and release";
    auto* pause = Add("pause", "Stop trees, keeping their place, until resume", Pause);
    AddTarget(pause, true);
    AddName(pause, "--hold", args_.hold_id, "The hold's name (manual)");
    pause->add_option("--reason", args_.reason, "Shown to whoever asks why the robot stands");
    AddWait(pause);

    auto* resume =
        Add("resume", "Lift one hold: from a tree, a selector or all that it covers", Resume);
    AddTarget(resume, false);
    AddName(resume, "--hold", args_.hold_id, "The hold's name (manual)");
    AddReason(resume);
    resume->parse_complete_callback([resume] {
      if (resume->count("TREE_ID") + resume->count("--selector") + resume->count("--hold") == 0) {
        throw CLI::ValidationError("give TREE_ID, --selector or --hold");
      }
    });

    auto* resolve =
        Add("resolve", "Settle an interrupted action, or vouch that it has stopped", Resolve);
    auto* many = AddTarget(resolve, true);
    resolve->add_option("OUTCOME", args_.outcome, "retry, succeeded or failed");
    AddValues(resolve, "The action's outputs, by port");
    AddName(resolve, "--execution", args_.execution_id, "Which, if several are unsettled")
        ->excludes(many);
    AddName(resolve, "--leaf", args_.leaf, "Only actions of this leaf")->needs(many);
    AddReason(resolve);

    auto* capacity = Add("capacity", "Set how many trees may have a resource at once", Capacity);
    AddName(capacity, "RESOURCE", args_.resource, "Its name")->required();
    capacity->add_option("N", args_.capacity, "1 unless set")
        ->required()
        ->check(CLI::Range(1, 1000000));

    auto* release = Add("release", "Vouch that a robot has left a resource that it kept", Release);
    AddName(release, "RESOURCE", args_.resource, "Its name")->required();
    AddName(release, "TREE_ID", args_.tree_id, "Which holder, if there are several");
    AddReason(release);
  }

  void AddRevising() {
    group_ = "Change a fleet";
    auto* label = Add("label", "Change labels, with no halt", Label);
    AddTarget(label, true);
    AddValues(label, "Labels to add or change");
    label->add_option("--remove", args_.keys, "A label to take away; may be repeated")
        ->type_name("KEY")
        ->allow_extra_args(false);

    AddName(Add("revisions", "List revisions, or print the sources of one", Revisions), "REVISION",
            args_.revision, "Print this one");

    auto* rollout =
        Add("rollout", "Load a revision in stages, and go back if it is worse", Rollout);
    AddSelector(rollout)->required();
    auto* files = AddSource(rollout);
    auto* known = AddName(rollout, "--revision", args_.revision,
                          "Sources that the server has, in place of FILE")
                      ->excludes(files);
    rollout->add_flag("--back", args_.back, "Undo an unfinished rollout")->excludes(files, known);
    rollout->add_option("--stages", args_.stages, "How many trees, before all of them (1,25%)")
        ->delimiter(',')
        ->allow_extra_args(false);
    rollout->add_option("--runs", args_.runs, "How many runs must finish in each stage (20)")
        ->check(CLI::Range(1, 10000));
    rollout->add_option("--tolerance", args_.tolerance, "How many more in 100 may fail (5)")
        ->check(CLI::Range(0.0, 100.0));
    AddDuration(rollout, "--held-for", args_.held_for, "When a held tree counts against it (30s)");
    AddDuration(rollout, "--time-limit", args_.time_limit, "When to stop where it is (1h)");
    AddDuration(rollout, "--period", args_.period, "How often to look (1s)");
  }

  void AddInspecting() {
    group_ = "Look";
    auto* get = Add("get", "Draw a tree, and say what it waits for", Get);
    AddTree(get)->required();
    get->add_flag("--ids", args_.with_ids, "With each node's ID, for grove break");
    auto* list = Add("list", "List trees", List);
    AddSelector(list);
    list->add_option("--state", args_.state, "Only trees in this state")
        ->check(CLI::IsMember({"ready", "active", "held"}));
    auto* watch = Add("watch", "Follow a tree or the fleet, live", Watch);
    AddTarget(watch, false);
    AddName(watch, "--cursor", args_.cursor, "Begin with the events after this one");
    auto* events = Add("events", "Print the history of a tree or the fleet, oldest first", Events);
    AddTarget(events, false);
    AddName(events, "--run", args_.run_id, "Only those of this run");
    AddMoment(events, "--since", args_.since, "Leave out earlier ones");
    AddMoment(events, "--until", args_.until, "Leave out later ones");
    AddName(events, "--cursor", args_.cursor, "Only those after this one");
    events->add_flag("--steps", args_.steps, "With the steps that changed each run's course");
    AddLimit(events, "At most this many");
    auto* blackboard = Add("blackboard", "Show a tree's values, with their ages", Blackboard);
    AddTree(blackboard)->required();
    blackboard->add_option("KEY", args_.keys, "Only these keys");
    auto* runs = Add("runs", "List runs, newest first", Runs);
    auto* many = AddTarget(runs, true);
    auto* state = runs->add_option("--state", args_.state, "Only runs in this state")
                      ->check(CLI::IsMember({"queued", "active", "succeeded", "failed", "faulted",
                                             "halted", "cancelled", "replaced", "skipped"}));
    auto* revision = AddName(runs, "--revision", args_.revision, "Only runs of this revision");
    auto* since =
        AddMoment(runs, "--since", args_.since, "Leave out those that were given earlier");
    auto* until = AddMoment(runs, "--until", args_.until, "Leave out those that were given later");
    AddName(runs, "--run", args_.run_id, "Only this run, in full; exit 1 if it did not succeed")
        ->excludes(many, state, revision, since, until);
    runs->add_flag("--include-unloaded", args_.include_unloaded,
                   "Also those from before the tree was unloaded");
    AddLimit(runs, "At most this many (20)");
    auto* outcomes = Add("outcomes", "Count how runs and actions have ended", Outcomes);
    AddTarget(outcomes, false);
    AddMoment(outcomes, "--since", args_.since, "Leave out earlier ones");
    AddMoment(outcomes, "--until", args_.until, "Leave out later ones");
    Add("resources", "List resources, with who holds and who waits", Resources);
    auto* trace = Add("trace", "Tell a run's story, or export it as a test case", Trace);
    AddTree(trace)->required();
    AddName(trace, "--run", args_.run_id, "The run (the latest)");
    trace
        ->add_option_function<std::string>(
            "--export", [this](const std::string& file) { args_.export_file = file; },
            "Write a case for grove sim that replays it, to FILE or else stdout")
        ->type_name("[FILE]")
        ->expected(0, 1);
    AddTree(Add("executors", "List executors, or those of one tree", Executors));
    Add("holds", "List the pauses in force", Holds);
    Add("fleets", "List fleets, with the server that owns each", Fleets);
    Add("servers", "List the servers that share a store", Servers);
    Add("health", "Exit 0 if the server is serving", Health);
  }

  void AddDebugging() {
    group_ = "Debug";
    for (CLI::App* command :
         {Add("break", "Hold a tree whenever it is about to begin a node", Break),
          Add("unbreak", "Clear a breakpoint, or all of a tree's", Unbreak)}) {
      AddTree(command)->required();
      auto* named = AddName(command, "NODE", args_.node, "Each with this name, or else this type");
      command->add_option("--id", args_.node_id, "One node, as grove get --ids shows it")
          ->check(CLI::Range(0, INT32_MAX))
          ->excludes(named);
      AddName(command, "--revision", args_.revision, "Refuse unless the tree has this one");
    }
    AddTarget(Add("breakpoints", "List breakpoints, and the trees that have stopped", Breakpoints),
              false);
    auto* step = Add("step", "Run one leaf, and wait until the tree stops before the next", Step);
    auto* go_on = Add("continue", "Let a tree that has stopped go on", Continue);
    go_on->add_flag("--wait", args_.wait_for_end, "Wait for the next stop, or the end of the run");
    for (CLI::App* command : {step, go_on}) {
      AddTree(command)->required();
      command->add_option("--stop", args_.stop_number, "Refuse unless it stands at this stop")
          ->check(CLI::PositiveNumber);
    }
  }

  void AddTesting() {
    group_ = "Test trees";
    AddSource(Add("check", "Compile a tree, with no server", [this] {
      return RunCheck(args_.files, args_.main_tree, args_.strict, args_.json);
    }))->required();
    auto* sim = Add("sim", "Run test cases on a virtual clock, with no server",
                    [this] { return RunSim(args_.files.front(), args_.json, args_.tree_files); });
    sim->add_option("--tree", args_.tree_files,
                    "In place of each case's tree; repeat it for further files or folders")
        ->type_name("FILE")
        ->allow_extra_args(false);
    sim->add_option("FILE", args_.files, "A file of cases, each a JSON object, or a folder of them")
        ->required()
        ->expected(1)
        ->allow_extra_args(false);
    auto* mock = Add("mock", "Stand in for the robot of a loaded tree", Mock);
    AddTree(mock)->required();
    AddDuration(mock, "--seconds", args_.action_time, "How long each action takes (1)");
    mock->add_option("--irreversible", args_.irreversible, "An action that must not begin twice")
        ->type_name("LEAF")
        ->allow_extra_args(false);
  }

  CLI::App app_{"Drives the behavior trees on a Grove server.", "grove"};
  Arguments args_;
  std::string group_;  // The heading in --help for the commands now being added.
  std::map<const CLI::App*, bool> target_required_;
  std::function<int()> chosen_;
};

}  // namespace
}  // namespace grove::cli

int main(int argc, char** argv) { return grove::cli::CommandLine().Run(argc, argv); }
