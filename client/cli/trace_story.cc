#include "client/cli/trace_story.h"

#include <deque>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "client/cli/terminal.h"
#include "google/protobuf/util/time_util.h"
#include "grove/engine/utf8.h"

namespace grove::cli {
namespace {

absl::Time InstantOf(const google::protobuf::Timestamp& time) {
  return absl::FromUnixMicros(google::protobuf::util::TimeUtil::TimestampToMicroseconds(time));
}

std::string InSeconds(absl::Duration span) {
  return absl::StrFormat("%.3fs", absl::ToDoubleSeconds(span));
}

// Such as `goal="dock" speed=2`.
std::string Assignments(const Json& values) {
  constexpr size_t kMostBytes = 200;
  std::string text;
  for (const auto& field : values.items()) {
    const std::string value = ToJson(ToValue(field.value())).dump();
    absl::StrAppend(&text, text.empty() ? "" : " ", field.key(), "=",
                    std::string(utf8::Prefix(value, kMostBytes)),
                    value.size() > kMostBytes ? "..." : "");
  }
  return text;
}

std::string Blame(const v1::Fault& fault) {
  return absl::StrCat(fault.node(), " at ", fault.file(), ":", fault.line(),
                      fault.message().empty() ? "" : ": ", fault.message(),
                      fault.code() == 0 ? "" : absl::StrCat(" (code ", fault.code(), ")"));
}

class Narrator {
 public:
  explicit Narrator(absl::Time start) : start_(start) {}

  std::string Tell(const std::vector<v1::Event>& events) && {
    for (const v1::Event& event : events) {
      now_ = InstantOf(event.time());
      if (event.kind() == v1::Event::STEP) {
        TellStep(StepOf(event));
      } else {
        TellEvent(event);
      }
    }
    return Table(rows_);
  }

 private:
  void Say(std::string what, std::string text, Style style = Style::kPlain) {
    rows_.push_back({{absl::StrFormat("%10s", InSeconds(now_ - start_)), Style::kDim},
                     {std::move(what), style},
                     {std::move(text)}});
  }

  void TellStep(const Json& step) {
    if (step.contains("cut")) return Say("cut", "no more values are recorded", Style::kYellow);
    if (step.contains("restart")) Say("restart", "the server has restarted", Style::kYellow);
    if (step.contains("set")) Say("read", Assignments(step["set"]));
    for (const Json& values : step.value("set_in", Json::object()))
      Say("read", Assignments(values));
    for (const Json& key : step.value("expire", Json::array())) Say("expired", key);
    for (const Json& result : step.value("results", Json::array())) {
      const std::string leaf = result.value("leaf", "");
      const std::string outputs = Assignments(result.value("outputs", Json::object()));
      if (kinds_.value(leaf, "") == "query") {
        Say("answer", absl::StrCat(leaf, " ", result.value("status", ""), " ", outputs));
      } else if (!outputs.empty()) {
        Say("outputs", absl::StrCat(leaf, " ", outputs));
      }
    }
    kinds_.update(step.value("offers", Json::object()));
    std::map<std::string, std::deque<std::string>> started;
    for (const Json& call : step.value("expect", Json::object()).value("calls", Json::array())) {
      if (!call.contains("start")) continue;
      started[call["start"]].push_back(Assignments(call.value("inputs", Json::object())));
    }
    for (auto& [leaf, inputs] : started) inputs_[leaf] = std::move(inputs);
  }

  void TellEvent(const v1::Event& event) {
    std::string what = absl::StrReplaceAll(
        absl::AsciiStrToLower(v1::Event::Kind_Name(event.kind())), {{"action_", ""}, {"_", " "}});
    std::string text = event.node().empty() ? event.resource() : event.node();
    const auto add = [&](const char* before, const std::string& more) {
      if (!more.empty()) absl::StrAppend(&text, text.empty() ? "" : before, more);
    };
    if (event.status() != v1::NODE_STATUS_UNSPECIFIED)
      add(" ", v1::NodeStatus_Name(event.status()));
    add(" ", TimeTaken(event));
    std::string message = event.message();
    if (event.kind() == v1::Event::ACTION_STARTED) {
      std::deque<std::string>& inputs = inputs_[event.leaf().empty() ? event.node() : event.leaf()];
      if (!inputs.empty() && !message.starts_with("resumed")) {
        add(" ", inputs.front());
        inputs.pop_front();
      }
      add(" ", absl::StrReplaceAll(std::exchange(message, ""), {{"started on", "on"}}));
    }
    add(": ", message);
    if (event.code() != 0) add(" ", absl::StrCat("(code ", event.code(), ")"));
    if (event.count() > 1) {
      add(" ", absl::StrCat("(", event.count(), " times, until ",
                            InSeconds(InstantOf(event.last_time()) - start_), ")"));
    }
    const bool alarming = event.kind() == v1::Event::HELD || event.kind() == v1::Event::WARNING ||
                          event.kind() == v1::Event::INTERRUPTED ||
                          event.kind() == v1::Event::HALT_OVERDUE;
    Say(std::move(what), std::move(text),
        event.status() == v1::FAILURE ? Style::kRed : (alarming ? Style::kYellow : Style::kPlain));
  }

  // Of an action, a halt or a hold that ends with `event`.
  std::string TimeTaken(const v1::Event& event) {
    using Kind = v1::Event::Kind;
    static const std::map<Kind, Kind> kBeginnings = {
        {v1::Event::ACTION_FINISHED, v1::Event::ACTION_STARTED},
        {v1::Event::HALT_SENT, v1::Event::ACTION_STARTED},
        {v1::Event::HALT_CONFIRMED, v1::Event::HALT_SENT},
        {v1::Event::RELEASED, v1::Event::HELD}};
    began_.emplace(std::pair(event.kind(), event.execution_id()), now_);
    const auto kind = kBeginnings.find(event.kind());
    if (kind == kBeginnings.end()) return "";
    const auto began = began_.find({kind->second, event.execution_id()});
    if (began == began_.end()) return "";
    const absl::Duration taken = now_ - began->second;
    if (event.kind() == v1::Event::RELEASED) began_.erase(began);
    return "after " + InSeconds(taken);
  }

  const absl::Time start_;
  absl::Time now_;
  std::vector<Row> rows_;
  Json kinds_ = Json::object();
  std::map<std::string, std::deque<std::string>> inputs_;  // By leaf, of the latest Starts.
  std::map<std::pair<v1::Event::Kind, std::string>, absl::Time> began_;
};

}  // namespace

std::string TellStory(const RunHistory& history) {
  const v1::RunRecord& run = history.run;
  const absl::Time start = InstantOf(run.has_start_time() ? run.start_time() : run.queue_time());
  std::string story =
      absl::StrCat("run ", Printable(run.run_id()), " of ", Printable(run.tree_id()), ": ",
                   Styled(v1::RunRecord::State_Name(run.state()), Style::kBold));
  if (run.has_start_time() && run.has_end_time()) {
    story += " after " + InSeconds(InstantOf(run.end_time()) - start);
  }
  story += "\n";
  const auto add = [&](const char* heading, const std::string& text) {
    if (!text.empty()) absl::StrAppend(&story, heading, ": ", Printable(text), "\n");
  };
  add(run.has_start_time() ? "began" : "queued",
      absl::FormatTime("%Y-%m-%d %H:%M:%E3S %Z", start, absl::LocalTimeZone()));
  add("revision", run.revision());
  add("inputs", Assignments(ToJsonObject(run.inputs())));
  story += history.events.empty() ? "the history has no events of this run\n"
                                  : Narrator(start).Tell(history.events);
  add("reason", run.reason());
  add("pre-empted by", run.preempted_by());
  if (run.causes().empty() && run.has_failure()) add("cause", Blame(run.failure()));
  for (int i = 0; i < run.causes_size(); ++i)
    add(i == 0 ? "cause" : "  led to", Blame(run.causes(i)));
  add("outputs", Assignments(ToJsonObject(run.outputs())));
  for (const std::string& key : run.omitted_keys()) add("too large to keep", key);
  return story;
}

}  // namespace grove::cli
