#include "client/cli/trace_export.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/offline/recording.h"
#include "google/protobuf/util/json_util.h"
#include "grove/engine/compile.h"

namespace grove::cli {
namespace {

Json ParseObject(const std::string& text) {
  Json json = Json::parse(text, nullptr, false);
  return json.is_object() ? json : Json::object();
}

// What the last step of a run that ended so expects. Null if no step ends it.
Json EndingOf(v1::RunRecord::State state) {
  switch (state) {
    case v1::RunRecord::SUCCEEDED:
      return {{"status", "SUCCESS"}};
    case v1::RunRecord::FAILED:
      return {{"status", "FAILURE"}};
    case v1::RunRecord::SKIPPED:
      return {{"status", "SKIPPED"}};
    case v1::RunRecord::FAULTED:
      return {{"fault", true}};
    case v1::RunRecord::HALTED:
    case v1::RunRecord::REPLACED:
      return {{"status", "IDLE"}};
    default:
      return nullptr;
  }
}

std::string Lines(const Json& items, const char* indent) {
  std::string text = "[";
  for (const Json& item : items) {
    absl::StrAppend(&text, text.size() > 1 ? ",\n" : "\n", indent, ToLine(item));
  }
  return text + "]";
}

class Exporter {
 public:
  explicit Exporter(const v1::RunRecord& run) : run_(run), inputs_(ToJsonObject(run.inputs())) {}

  void Add(const v1::Event& event) {
    if (event.kind() == v1::Event::STEP) return AddStep(StepOf(event));
    // The tree is not told of these, so they are only noted.
    if (event.kind() == v1::Event::HELD || event.kind() == v1::Event::INTERRUPTED ||
        event.kind() == v1::Event::RESOLVED) {
      notes_.push_back(absl::StrCat(absl::AsciiStrToLower(v1::Event::Kind_Name(event.kind())),
                                    event.node().empty() ? "" : " ", event.node(), ": ",
                                    event.message()));
    }
  }

  ExportedCase Finish(const std::optional<v1::Revision>& revision) && {
    Json replay = {{"revision", run_.revision()}};
    const Json tree = DescribeTree(revision, replay);
    const Json expect = Outcome();
    if (!inexact_.empty()) replay["inexact"] = inexact_;

    std::string text =
        "{\"name\": " + ToLine(absl::StrCat(run_.tree_id(), ", run ", run_.run_id()));
    const auto add = [&](const std::string& name, const std::string& json) {
      absl::StrAppend(&text, ",\n \"", name, "\": ", json);
    };
    add("replay", ToLine(replay));
    for (const auto& field : tree.items()) add(field.key(), ToLine(field.value()));
    add("leaves", ToLine(leaves_));
    if (run_.has_inputs() && run_.omitted_keys().empty()) add("inputs", ToLine(inputs_));
    add("steps", Lines(steps_, "  "));
    if (!steps_.empty()) {
      std::string fields;
      for (const auto& field : expect.items()) {
        absl::StrAppend(&fields, "\n  ", ToLine(field.key()), ": ", ToLine(field.value()), ",");
      }
      add("expect", absl::StrCat("{", fields, "\n  \"calls\": ", Lines(calls_, "   "), "}"));
    }
    return {text + "}\n", {inexact_.begin(), inexact_.end()}};
  }

 private:
  void AddStep(Json step) {
    const size_t number = step.value("n", size_t{0});
    if (number != last_number_ + 1) {
      inexact_.insert(last_number_ == 0 ? "the history lacks the run's first steps"
                                        : "the history lacks some of the run's steps");
    }
    last_number_ = number;
    cut_ = step.contains("cut");
    if (cut_) return;
    for (const Json& reason : step.value("inexact", Json::array())) inexact_.insert(reason);

    Json expect = step.value("expect", Json::object());
    for (const Json& call : expect.value("calls", Json::array())) calls_.push_back(call);
    expect.erase("calls");
    if (!expect.empty()) ending_ = expect;
    for (const char* field : {"n", "inexact", "expect"}) step.erase(field);
    MoveOffersToLeaves(step);
    // Inputs that the record has only in part would be refused.
    if (steps_.empty() && !run_.omitted_keys().empty()) {
      for (const auto& input : inputs_.items()) step["set"].emplace(input.key(), input.value());
    }
    if (!notes_.empty()) step["note"] = absl::StrJoin(std::exchange(notes_, {}), "; ");
    steps_.push_back(std::move(step));
  }

  // A leaf's first offer goes into `leaves`, and a step keeps only what changes it.
  void MoveOffersToLeaves(Json& step) {
    const Json offers = step.value("offers", Json::object());
    step.erase("offers");
    for (const auto& offer : offers.items()) {
      const auto [known, first] = offered_.emplace(offer.key(), offer.value());
      if (first && offer.value() != "none") leaves_[offer.key()]["kind"] = offer.value();
      if (std::exchange(known->second, offer.value()) == offer.value()) continue;
      step["offers"][offer.key()] = offer.value();
    }
  }

  Json DescribeTree(const std::optional<v1::Revision>& revision, Json& replay) {
    if (!revision) {
      inexact_.insert("the server no longer has the tree's XML: give it to grove sim with --tree");
      return {{"files", Json::array({"tree.xml"})}};
    }
    engine::Source source{.xml = revision->xml(),
                          .main_tree = revision->main_tree(),
                          .files = {revision->files().begin(), revision->files().end()}};
    if (!revision->file_name().empty()) source.name = revision->file_name();
    Json tree = {{"xml", source.xml}, {"file_name", source.name}};
    if (!source.files.empty()) tree["includes"] = source.files;
    // A corrected tree need not name its main tree as this one does.
    const auto program = engine::Compile(source).program;
    source.main_tree.clear();
    const auto by_default = engine::Compile(source).program;
    if (by_default == nullptr || by_default->main_tree() != revision->main_tree()) {
      if (!revision->main_tree().empty()) tree["main_tree"] = revision->main_tree();
    }
    if (program != nullptr) {
      replay["fingerprint"] = Fingerprint(*program);
    } else {
      inexact_.insert("this version of grove cannot compile the tree");
    }
    return tree;
  }

  Json Outcome() {
    const Json ending = EndingOf(run_.state());
    if (cut_) {
      inexact_.insert("the run did more than a server records, so the case ends early");
    } else if (steps_.empty()) {
      inexact_.insert("the history has no steps of this run");
    } else if (run_.state() == v1::RunRecord::FAULTED &&
               ending_ == EndingOf(v1::RunRecord::HALTED)) {
      inexact_.insert("the server faulted the run, which the case shows as a halt: " +
                      run_.failure().message());
    } else if (!ending.is_null() && ending_ != ending) {
      inexact_.insert("the history lacks the run's last steps");
    } else if (!run_.outputs().fields().empty() && run_.omitted_keys().empty()) {
      ending_["outputs"] = ToJsonObject(run_.outputs());
    }
    return ending_;
  }

  const v1::RunRecord& run_;
  const Json inputs_;
  Json steps_ = Json::array();
  Json calls_ = Json::array();
  Json leaves_ = Json::object();
  Json ending_ = Json::object();  // What the latest step with a status expects.
  std::map<std::string, Json> offered_;
  std::vector<std::string> notes_;  // For the next step.
  std::set<std::string> inexact_;
  size_t last_number_ = 0;
  bool cut_ = false;
};

}  // namespace

absl::StatusOr<RunHistory> ReadHistory(const HistorySource& source,
                                       const v1::GetRunRequest& which) {
  constexpr int kEventsPerPage = 1000;
  // The record comes first, so that the events reach at least as far as it does.
  absl::StatusOr<v1::RunRecord> run = source.GetRun(which);
  if (!run.ok()) return run.status();
  RunHistory history{*std::move(run)};

  v1::ListEventsRequest request;
  request.set_tree_id(which.tree_id());
  request.set_run_id(history.run.run_id());
  request.set_steps(true);
  request.set_page_size(kEventsPerPage);
  for (bool more = true; more;) {
    const auto page = source.ListEvents(request);
    if (!page.ok()) return page.status();
    history.events.insert(history.events.end(), page->events().begin(), page->events().end());
    request.set_cursor(page->next_cursor());
    more = page->more();
  }
  KeepLastRun(history.events);
  return history;
}

void KeepLastRun(std::vector<v1::Event>& events) {
  const auto ends = [](const v1::Event& event) { return event.kind() == v1::Event::RUN_ENDED; };
  const auto begins = [](const v1::Event& event) {
    return event.kind() == v1::Event::RUN_STARTED || event.kind() == v1::Event::RUN_QUEUED;
  };
  const auto earlier_end =
      std::find_if(std::find_if(events.rbegin(), events.rend(), begins), events.rend(), ends);
  if (earlier_end == events.rend()) return;
  events.erase(events.begin(), std::find_if(earlier_end.base(), events.end(), begins));
}

Json ToJsonObject(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  const bool printed = google::protobuf::util::MessageToJsonString(message, &text, options).ok();
  return ParseObject(printed ? text : "");
}

Json StepOf(const v1::Event& event) { return ParseObject(event.step()); }

ExportedCase ExportCase(const RunHistory& history, const std::optional<v1::Revision>& revision) {
  Exporter exporter(history.run);
  for (const v1::Event& event : history.events) exporter.Add(event);
  return std::move(exporter).Finish(revision);
}

absl::StatusOr<ExportedCase> ExportCase(const HistorySource& source, const RunHistory& history) {
  if (history.run.revision().empty()) return ExportCase(history, std::nullopt);
  v1::GetRevisionRequest request;
  request.set_revision(history.run.revision());
  const absl::StatusOr<v1::Revision> revision = source.GetRevision(request);
  if (absl::IsNotFound(revision.status())) return ExportCase(history, std::nullopt);
  if (!revision.ok()) return revision.status();
  return ExportCase(history, *revision);
}

}  // namespace grove::cli
