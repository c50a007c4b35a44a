#include "tests/e2e/process.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace grove::e2e {
namespace {

std::vector<char*> CStrings(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

void ReadLines(int descriptor, EventLog& log) {
  std::string line;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(descriptor, buffer.data(), buffer.size())) > 0;) {
    for (const char byte : std::string_view(buffer.data(), size)) {
      if (byte == '\n') {
        log.Add(std::exchange(line, ""));
      } else {
        line += byte;
      }
    }
  }
  log.Close();
}

}  // namespace

int CheckSystemCall(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

void EventLog::Add(std::string line) {
  const std::lock_guard lock(mutex_);
  lines_.push_back(std::move(line));
  added_.notify_all();
}

std::string EventLog::Await(const std::string& prefix, size_t nth) const {
  std::unique_lock lock(mutex_);
  size_t next = 0;
  size_t found = 0;
  added_.wait_for(lock, kPatience, [&] {
    while (found < nth && next < lines_.size()) found += lines_[next++].starts_with(prefix) ? 1 : 0;
    return found == nth || closed_;
  });
  if (found == nth) return lines_[next - 1].substr(prefix.size());
  std::string message = "no line " + std::to_string(nth) + " that begins \"" + prefix + "\" in:";
  for (const std::string& line : lines_) message += "\n  " + line;
  throw std::runtime_error(message);
}

size_t EventLog::Count(const std::string& prefix) const {
  return std::ranges::count_if(lines(), [&](const auto& line) { return line.starts_with(prefix); });
}

std::vector<std::string> EventLog::lines() const {
  const std::lock_guard lock(mutex_);
  return lines_;
}

void EventLog::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  added_.notify_all();
}

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "grove-XXXXXX";
  CheckSystemCall(mkdtemp(pattern.data()) ? 0 : -1, "mkdtemp");
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name, const std::string& text) const {
  std::ofstream(Path(name)) << text;
  return Path(name);
}

Process::Process(std::vector<std::string> command, std::vector<std::string> environment) {
  for (char** variable = environ; *variable; ++variable) {
    if (!std::string_view(*variable).starts_with("GROVE_")) environment.emplace_back(*variable);
  }
  const std::vector<char*> arguments = CStrings(command);
  const std::vector<char*> variables = CStrings(environment);
  // A socket, as a write to the pipe of a dead child would raise SIGPIPE.
  std::array<int, 2> ends{};
  CheckSystemCall(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  errors_ = CheckSystemCall(memfd_create("stderr", MFD_CLOEXEC), "memfd_create");
  pid_ = CheckSystemCall(fork(), "fork");
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    dup2(errors_, STDERR_FILENO);
    execvpe(arguments[0], arguments.data(), variables.data());
    _exit(127);
  }
  close(ends[1]);
  socket_ = ends[0];
  reader_ = std::thread([this] { ReadLines(socket_, output_); });
}

Process::~Process() {
  Signal(SIGKILL);
  if (exit_code_ < 0) waitpid(pid_, nullptr, 0);
  if (reader_.joinable()) reader_.join();
  close(socket_);
  close(errors_);
}

void Process::WriteLine(const std::string& line) const {
  const std::string bytes = line + "\n";
  CheckSystemCall(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), "write to a child");
}

void Process::Signal(int signal) const {
  if (exit_code_ < 0) kill(pid_, signal);
}

void Process::Freeze() const {
  Signal(SIGSTOP);
  siginfo_t ignored{};
  CheckSystemCall(waitid(P_PID, pid_, &ignored, WSTOPPED | WEXITED | WNOWAIT), "waitid");
}

int Process::Wait() {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (exit_code_ < 0) {
    int status = 0;
    if (CheckSystemCall(waitpid(pid_, &status, WNOHANG), "waitpid") != 0) {
      exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      reader_.join();
    } else if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("the process did not end; its stderr:\n" + errors());
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  return exit_code_;
}

std::string Process::errors() const {
  std::ostringstream text;
  text << std::ifstream("/proc/self/fd/" + std::to_string(errors_)).rdbuf();
  return text.str();
}

std::unique_ptr<Process> LaunchServer(std::vector<std::string> flags) {
  flags.insert(flags.begin(), GROVE_SERVER);
  return std::make_unique<Process>(std::move(flags));
}

Server::Server(std::vector<std::string> flags, std::string program)
    : flags_(std::move(flags)), program_(program.empty() ? GROVE_SERVER : std::move(program)) {
  Start();
}

void Server::Kill() {
  process_->Signal(SIGKILL);
  process_->Wait();
}

void Server::Start() {
  std::vector<std::string> flags = flags_;
  flags.insert(flags.end(), {"--listen", address_});
  flags.insert(flags.begin(), program_);
  process_ = std::make_unique<Process>(std::move(flags));
  try {
    address_ = process_->output().Await("grove-server listening on ");
  } catch (const std::runtime_error&) {
    throw std::runtime_error("the server did not start; its stderr:\n" + process_->errors());
  }
}

}  // namespace grove::e2e
