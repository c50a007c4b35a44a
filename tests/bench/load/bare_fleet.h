#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>

#include "grove/v1/robot_service.grpc.pb.h"

// The bare server's side of a crowd: it parses and answers the messages that Grove would, and keeps
// no values, leases, trees or store.
namespace grove::bench {

using Tag = std::function<void(bool)>;

// Answers each message of one stream. None is ever freed, since the server lives for one measure.
template <typename Request, typename Response>
class BareStream {
 public:
  void Send(Response response) {
    outbox_.push_back(std::move(response));
    if (outbox_.size() == 1) stream_.Write(outbox_.front(), &written_);
  }

 protected:
  virtual ~BareStream() = default;
  virtual void ListenForAnother() = 0;
  virtual void OnMessage(const Request& request) = 0;

  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<Response, Request> stream_{&context_};
  Tag accepted_ = [this](bool /*ok*/) {
    ListenForAnother();
    stream_.Read(&request_, &read_);
  };

 private:
  Request request_;
  std::deque<Response> outbox_;
  Tag read_ = [this](bool ok) {
    if (!ok) return;
    OnMessage(request_);
    stream_.Read(&request_, &read_);
  };
  Tag written_ = [this](bool /*ok*/) {
    outbox_.pop_front();
    if (!outbox_.empty()) stream_.Write(outbox_.front(), &written_);
  };
};

class BareExecutor;

struct BareFleet {
  v1::RobotService::AsyncService& service;
  grpc::ServerCompletionQueue* queue;
  std::map<std::string, BareExecutor*> executors;
};

// Keeps one action going, while its robot's guard holds.
class BareExecutor final : public BareStream<v1::ExecuteRequest, v1::ExecuteResponse> {
 public:
  explicit BareExecutor(BareFleet& fleet) : fleet_(fleet) {
    fleet.service.RequestExecute(&context_, &stream_, fleet.queue, fleet.queue, &accepted_);
  }

  void SetGuard(bool holds) {
    if (std::exchange(guard_holds_, holds) == holds) return;
    if (holds) return Start();
    v1::ExecuteResponse response;
    response.mutable_halt()->set_execution_id(std::to_string(executions_));
    response.mutable_halt()->set_tree_id(id_);
    Send(std::move(response));
  }

 private:
  void ListenForAnother() override { new BareExecutor(fleet_); }

  void OnMessage(const v1::ExecuteRequest& request) override {
    v1::ExecuteResponse response;
    if (request.has_hello()) {
      id_ = request.hello().executor_id();
      fleet_.executors[id_] = this;
      *response.mutable_welcome()->mutable_lease() = request.hello().lease();
    } else if (request.has_heartbeat()) {
      *response.mutable_heartbeat() = request.heartbeat();
    } else if (request.report().state() >= v1::Report::FINISHED) {
      response.mutable_acknowledgement()->set_execution_id(request.report().execution_id());
    } else {
      return;
    }
    Send(std::move(response));
    if (guard_holds_ && request.report().state() == v1::Report::FINISHED) Start();
  }

  void Start() {
    v1::ExecuteResponse response;
    response.mutable_start()->set_execution_id(std::to_string(++executions_));
    response.mutable_start()->set_tree_id(id_);
    response.mutable_start()->set_leaf("Work");
    response.mutable_start()->set_kind(v1::ACTION);
    Send(std::move(response));
  }

  BareFleet& fleet_;
  std::string id_;
  bool guard_holds_ = false;
  uint64_t executions_ = 0;
};

// Relays the guard to the executor of the same name.
class BareFeeder final : public BareStream<v1::FeedRequest, v1::FeedResponse> {
 public:
  explicit BareFeeder(BareFleet& fleet) : fleet_(fleet) {
    fleet.service.RequestFeed(&context_, &stream_, fleet.queue, fleet.queue, &accepted_);
  }

 private:
  void ListenForAnother() override { new BareFeeder(fleet_); }

  void OnMessage(const v1::FeedRequest& request) override {
    for (const v1::Reading& reading : request.readings()) {
      if (executor_ == nullptr) executor_ = fleet_.executors[reading.tree_id()];
      if (executor_ == nullptr) continue;
      executor_->SetGuard(reading.values().fields().at("IsClear").bool_value());
    }
    if (request.sequence() == 0) return;
    v1::FeedResponse response;
    response.set_sequence(request.sequence());
    response.mutable_clock()->set_seconds(1);
    Send(std::move(response));
  }

  BareFleet& fleet_;
  BareExecutor* executor_ = nullptr;
};

}  // namespace grove::bench
