#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

// Everything here throws std::runtime_error when it fails, which ends a test with the message.
namespace grove::e2e {

// How long to wait for what should happen at once. Only a failing test waits this long.
inline constexpr std::chrono::seconds kPatience(30);

// Returns `result`, or throws with errno if it is negative.
int CheckSystemCall(int result, const char* what);

// Lines that any thread adds, and a test waits for.
class EventLog {
 public:
  void Add(std::string line);
  // Waits for the `nth` line that begins with `prefix`, and returns the rest of it.
  std::string Await(const std::string& prefix, size_t nth = 1) const;
  size_t Count(const std::string& prefix) const;
  std::vector<std::string> lines() const;
  // No more lines will come, so Await need not wait.
  void Close();

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable added_;
  std::vector<std::string> lines_;
  bool closed_ = false;
};

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();

  std::string Path(const std::string& name) const { return path_ / name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& text) const;

 private:
  std::filesystem::path path_;
};

// A child process. It is killed with this object, or with the thread that started it.
class Process {
 public:
  // `environment` holds NAME=VALUE. The child inherits no other variable that begins with GROVE_.
  explicit Process(std::vector<std::string> command, std::vector<std::string> environment = {});
  ~Process();

  void WriteLine(const std::string& line) const;
  void Signal(int signal) const;
  // Stops the process, and returns once it has stopped. SIGCONT thaws it.
  void Freeze() const;
  // Returns the exit code, or 128 plus the signal that ended it.
  int Wait();

  const EventLog& output() const { return output_; }
  // All of stderr so far.
  std::string errors() const;
  pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = 0;
  int exit_code_ = -1;
  int socket_ = -1;
  int errors_ = -1;
  EventLog output_;
  std::thread reader_;
};

// grove-server with these flags, which may yet refuse to start.
std::unique_ptr<Process> LaunchServer(std::vector<std::string> flags);

// A grove-server that is listening on a free loopback port.
class Server {
 public:
  // `program` is this build's if empty.
  explicit Server(std::vector<std::string> flags, std::string program = "");

  // Kills it with SIGKILL. Start brings it back on the same port.
  void Kill();
  void Start();

  const std::string& address() const { return address_; }
  Process& process() const { return *process_; }

 private:
  const std::vector<std::string> flags_;
  const std::string program_;
  std::string address_ = "127.0.0.1:0";
  std::unique_ptr<Process> process_;
};

}  // namespace grove::e2e
