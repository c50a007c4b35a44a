#include <utility>

#include "grove/client/internal/executor_session.h"
#include "grove/client/internal/feeder_session.h"
#include "tests/simulation/sdk.h"

namespace grove::simulation {
namespace {

template <typename Interface, typename Real, typename Request, typename Response>
class CppSession : public Interface {
 public:
  explicit CppSession(Real real) : real_(std::move(real)) {}

  void OnStreamOpened(grove::Time now) override { real_.OnStreamOpened(now); }
  void OnStreamClosed() override { real_.OnStreamClosed(); }
  void OnResponse(const Response& response, grove::Time now) override {
    real_.OnResponse(response, now);
  }
  void OnTime(grove::Time now) override { real_.OnTime(now); }
  std::optional<Request> NextRequest(grove::Time now) override { return real_.NextRequest(now); }
  grove::Time next_deadline() const override { return real_.next_deadline(); }
  bool streaming() const override { return real_.streaming(); }

 protected:
  Real real_;
};

class CppExecutor final : public CppSession<Sdk::Executor, client_internal::ExecutorSession,
                                            v1::ExecuteRequest, v1::ExecuteResponse> {
 public:
  using CppSession::CppSession;

  void OnProgress(const std::string& id, const google::protobuf::Struct& progress) override {
    real_.OnProgress(id, progress);
  }
  void OnOutputs(const std::string& id, const google::protobuf::Struct& outputs) override {
    real_.OnOutputs(id, outputs);
  }
  void OnAnswered(const std::string& id) override { real_.OnAnswered(id); }
  void OnEnded(const v1::Report& end) override { real_.OnEnded(end); }
  std::optional<v1::ExecuteResponse> NextCommand() override { return real_.NextCommand(); }
  bool settled() const override { return real_.settled(); }
};

class CppFeeder final : public CppSession<Sdk::Feeder, client_internal::FeederSession,
                                          v1::FeedRequest, v1::FeedResponse> {
 public:
  using CppSession::CppSession;

  void Put(const v1::Reading& reading, grove::Time taken_at) override {
    real_.Put(reading, taken_at);
  }
};

class CppSessions final : public Sdk {
 public:
  std::unique_ptr<Executor> NewExecutor(const v1::Hello& identity) override {
    return std::make_unique<CppExecutor>(client_internal::ExecutorSession(identity));
  }
  std::unique_ptr<Feeder> NewFeeder(const std::string& id, const std::string& process) override {
    return std::make_unique<CppFeeder>(client_internal::FeederSession(id, process));
  }
};

}  // namespace

Sdk& CppSdk() {
  static CppSessions sdk;
  return sdk;
}

}  // namespace grove::simulation
