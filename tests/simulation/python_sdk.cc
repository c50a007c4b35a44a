// The other end of python_sessions.py, which describes what the two say to each other.

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <deque>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/simulation/sdk.h"

namespace grove::simulation {
namespace {

class PythonProcess {
 public:
  PythonProcess() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) Fail();
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    std::array<std::string, 4> words = {GROVE_PYTHON, "-B", GROVE_PYTHON_SESSIONS,
                                        "PYTHONPATH=" GROVE_PYTHON_PACKAGE};
    const std::array<char*, 4> command = {words[0].data(), words[1].data(), words[2].data()};
    const std::array<char*, 2> environment = {words[3].data()};
    const int error =
        posix_spawn(&pid_, command[0], &actions, nullptr, command.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) Fail();
  }
  PythonProcess(const PythonProcess&) = delete;

  ~PythonProcess() {
    close(socket_);
    waitpid(pid_, nullptr, 0);
  }

  // False if the child has gone.
  bool Tell(const std::string& line) const {
    return send(socket_, line.data(), line.size(), MSG_NOSIGNAL) == std::ssize(line);
  }

  // Returns the words of the answer.
  std::vector<std::string> Ask(const std::string& line) const {
    if (!Tell(line)) Fail();
    std::string answer;
    while (!answer.ends_with('\n')) {
      std::array<char, 4096> buffer;
      const ssize_t size = read(socket_, buffer.data(), buffer.size());
      if (size <= 0) Fail();
      answer.append(buffer.data(), size);
    }
    answer.pop_back();
    return absl::StrSplit(answer, ' ');
  }

  [[noreturn]] static void Fail() {
    throw std::runtime_error("python_sessions.py failed or could not start; see stderr");
  }

 private:
  int socket_ = -1;
  pid_t pid_ = 0;
};

std::string ToWord(const google::protobuf::MessageLite& message) {
  return absl::Base64Escape(message.SerializeAsString());
}

std::string ToWord(grove::Time time) { return absl::StrCat(time.time_since_epoch().count()); }

template <typename Message>
Message FromWord(const std::string& word) {
  std::string bytes;
  Message message;
  if (!absl::Base64Unescape(word, &bytes) || !message.ParseFromString(bytes)) PythonProcess::Fail();
  return message;
}

template <typename Interface, typename Request, typename Response>
class PythonSession : public Interface {
 public:
  PythonSession(const PythonProcess& python, uint64_t number, const char* kind,
                const google::protobuf::MessageLite& identity)
      : python_(python), number_(number) {
    Call(kind, identity);
  }
  ~PythonSession() override { python_.Tell(absl::StrCat(number_, " forget\n")); }

  void OnStreamOpened(grove::Time now) override { Call("on_stream_opened", now); }
  void OnStreamClosed() override { Call("on_stream_closed"); }
  void OnResponse(const Response& response, grove::Time now) override {
    Call("on_response", response, now);
  }
  void OnTime(grove::Time now) override { Call("on_time", now); }
  std::optional<Request> NextRequest(grove::Time now) override {
    const std::string result = Call("next_request", now);
    return result == "-" ? std::nullopt : std::optional(FromWord<Request>(result));
  }
  grove::Time next_deadline() const override { return deadline_; }
  bool streaming() const override { return streaming_; }

 protected:
  // Returns the method's result.
  template <typename... Arguments>
  std::string Call(const char* method, const Arguments&... arguments) {
    std::string line = absl::StrCat(number_, " ", method);
    (absl::StrAppend(&line, " ", ToWord(arguments)), ...);
    const std::vector<std::string> words = python_.Ask(line + "\n");
    streaming_ = words.at(1) == "1";
    deadline_ = grove::Time(grove::Duration(std::stoll(words.at(2))));
    settled_ = words.at(3) == "1";
    for (size_t i = 4; i < words.size(); ++i) {
      commands_.push_back(FromWord<v1::ExecuteResponse>(words[i]));
    }
    return words[0];
  }

  bool settled_ = false;
  std::deque<v1::ExecuteResponse> commands_;

 private:
  const PythonProcess& python_;
  const uint64_t number_;
  bool streaming_ = false;
  grove::Time deadline_;
};

class PythonExecutor final
    : public PythonSession<Sdk::Executor, v1::ExecuteRequest, v1::ExecuteResponse> {
 public:
  using PythonSession::PythonSession;

  void OnProgress(const std::string& id, const google::protobuf::Struct& progress) override {
    v1::Report report;
    report.set_execution_id(id);
    *report.mutable_progress() = progress;
    Call("on_progress", report);
  }
  void OnOutputs(const std::string& id, const google::protobuf::Struct& outputs) override {
    v1::Report report;
    report.set_execution_id(id);
    *report.mutable_outputs() = outputs;
    Call("on_outputs", report);
  }
  void OnAnswered(const std::string& id) override {
    v1::Report report;
    report.set_execution_id(id);
    Call("on_answered", report);
  }
  void OnEnded(const v1::Report& end) override { Call("on_ended", end); }
  std::optional<v1::ExecuteResponse> NextCommand() override {
    if (commands_.empty()) return std::nullopt;
    v1::ExecuteResponse command = std::move(commands_.front());
    commands_.pop_front();
    return command;
  }
  bool settled() const override { return settled_; }
};

class PythonFeeder final : public PythonSession<Sdk::Feeder, v1::FeedRequest, v1::FeedResponse> {
 public:
  using PythonSession::PythonSession;

  void Put(const v1::Reading& reading, grove::Time taken_at) override {
    Call("put", reading, taken_at);
  }
};

class PythonSessions final : public Sdk {
 public:
  std::unique_ptr<Executor> NewExecutor(const v1::Hello& identity) override {
    return std::make_unique<PythonExecutor>(python_, ++made_, "executor", identity);
  }
  std::unique_ptr<Feeder> NewFeeder(const std::string& id, const std::string& process) override {
    v1::FeedRequest identity;
    identity.set_feeder_id(id);
    identity.set_process_id(process);
    return std::make_unique<PythonFeeder>(python_, ++made_, "feeder", identity);
  }

 private:
  PythonProcess python_;
  uint64_t made_ = 0;
};

}  // namespace

Sdk& PythonSdk() {
  static PythonSessions sdk;
  return sdk;
}

}  // namespace grove::simulation
