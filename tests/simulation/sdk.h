#pragma once

#include <memory>
#include <optional>
#include <string>

#include "grove/client/clock.h"
#include "grove/v1/robot_service.pb.h"

namespace grove::simulation {

// The protocol logic of one SDK. Its sessions keep the contracts of executor_session.h and
// feeder_session.h, and must not outlive it.
class Sdk {
 public:
  template <typename Request, typename Response>
  class Session {
   public:
    virtual ~Session() = default;
    virtual void OnStreamOpened(grove::Time now) = 0;
    virtual void OnStreamClosed() = 0;
    virtual void OnResponse(const Response& response, grove::Time now) = 0;
    virtual void OnTime(grove::Time now) = 0;
    virtual std::optional<Request> NextRequest(grove::Time now) = 0;
    virtual grove::Time next_deadline() const = 0;
    virtual bool streaming() const = 0;
  };

  class Executor : public Session<v1::ExecuteRequest, v1::ExecuteResponse> {
   public:
    virtual void OnProgress(const std::string& id, const google::protobuf::Struct& progress) = 0;
    virtual void OnOutputs(const std::string& id, const google::protobuf::Struct& outputs) = 0;
    virtual void OnAnswered(const std::string& id) = 0;
    virtual void OnEnded(const v1::Report& end) = 0;
    virtual std::optional<v1::ExecuteResponse> NextCommand() = 0;
    virtual bool settled() const = 0;
  };

  class Feeder : public Session<v1::FeedRequest, v1::FeedResponse> {
   public:
    virtual void Put(const v1::Reading& reading, grove::Time taken_at) = 0;
  };

  virtual ~Sdk() = default;
  virtual std::unique_ptr<Executor> NewExecutor(const v1::Hello& identity) = 0;
  virtual std::unique_ptr<Feeder> NewFeeder(const std::string& id, const std::string& process) = 0;
};

Sdk& CppSdk();
// Runs the sessions in one child process, which starts at the first call and ends with this one.
// They throw std::runtime_error if it fails.
Sdk& PythonSdk();

}  // namespace grove::simulation
