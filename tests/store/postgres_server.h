#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/e2e/process.h"

namespace grove::e2e {

// A throwaway PostgreSQL on loopback, which postgres.py runs. It ends with this object, or with the
// thread that made it. Its methods throw on failure.
class PostgresServer {
 public:
  PostgresServer() { url_ = Answer(); }
  PostgresServer(const PostgresServer&) = delete;
  ~PostgresServer() {
    try {
      script_.WriteLine("close");
      script_.Wait();
    } catch (const std::runtime_error&) {  // The script has failed, and a call has said why.
    }
  }

  // Of the first server. After {"add_standby"}, {"url"} names both.
  const std::string& url() const { return url_; }

  // Calls a method of the script's class Postgres, as in {"restart", "true"} or {"primary.freeze"}.
  std::string Call(const std::vector<std::string>& words) {
    std::string line;
    for (const std::string& word : words) line += (line.empty() ? "" : "\t") + word;
    std::ranges::replace(line, '\n', ' ');
    script_.WriteLine(line);
    return Answer();
  }

  // As the superuser. The result has `|` between columns and `;` between rows.
  std::string Sql(const std::string& statement) { return Call({"sql", statement}); }

 private:
  std::string Answer() {
    try {
      return script_.output().Await("ok ", ++answers_);
    } catch (const std::runtime_error&) {
      throw std::runtime_error("postgres.py failed:\n" + script_.errors());
    }
  }

  Process script_{{GROVE_PYTHON, "-B", GROVE_SOURCE_DIR "/tests/store/postgres.py"}};
  size_t answers_ = 0;
  std::string url_;
};

}  // namespace grove::e2e
