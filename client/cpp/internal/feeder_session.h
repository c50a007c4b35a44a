#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "grove/client/clock.h"
#include "grove/v1/robot_service.pb.h"

namespace grove::client_internal {

// One process's side of RobotService.Feed, across all its streams. No I/O, threads or clock: `now`
// must never decrease. Not thread-safe, and it calls nothing back.
//
// After each call that it makes, the driver must
//   1. if it has a stream and streaming() is false, drop that stream unread and connect again;
//   2. send NextRequest for as long as the stream can take one;
//   3. arrange to call OnTime at next_deadline().
class FeederSession {
 public:
  // While this many messages are unanswered, only the newest reading of each key is kept.
  static constexpr uint64_t kWindow = 32;
  static constexpr Duration kPingInterval = std::chrono::seconds(1);
  // A stream that says nothing for this long is given up.
  static constexpr Duration kSilenceLimit = std::chrono::seconds(3);

  FeederSession(std::string feeder_id, std::string process_id);

  // A new stream has replaced any other. It gets the latest reading of each key, with the time at
  // which that was taken.
  void OnStreamOpened(Time now);
  void OnStreamClosed();
  // The stream that has just closed was ended for a message of more than `limit` bytes.
  void OnRequestLimit(size_t limit) { request_limit_ = limit; }
  // Ignored unless streaming. `rejected` is the driver's to report.
  void OnResponse(const v1::FeedResponse& response, Time now);
  void OnTime(Time now);

  // Takes a reading without `taken_at`, which was taken at that time on the caller's clock. Returns
  // its number; they count from 1.
  uint64_t Put(v1::Reading reading, Time taken_at);
  // Asks the server to answer now, rather than with the next ping, for the readings so far.
  void RequestAnswer();

  std::optional<v1::FeedRequest> NextRequest(Time now);
  // Why readings were dropped as too large for the server, since the last call.
  std::vector<std::string> TakeDropped() { return std::exchange(dropped_, {}); }

  // Time::max() if there is none.
  Time next_deadline() const;
  bool streaming() const { return streaming_; }
  // Whether the server has answered on the current stream.
  bool connected() const { return anchor_.has_value(); }
  // Every reading up to this number has reached the server, or was replaced by one that has.
  uint64_t delivered() const { return delivered_; }
  uint64_t last_put() const { return last_put_; }

 private:
  struct Entry {
    v1::Reading reading;
    Time taken_at;
  };
  // What the server's clock read, at some moment before `arrived_at` on ours.
  struct Anchor {
    Duration server_clock;
    Time arrived_at;
  };
  // A tree ID, a selector and a blackboard key.
  using Key = std::tuple<std::string, std::string, std::string>;

  // Until when the server's Pace lets a reading wait that is about to be remembered.
  std::optional<Time> MayWaitUntil(const v1::Reading& reading) const;
  void Remember(uint64_t number, Entry entry);
  void ForgetExpired(Time now);
  void Forget(uint64_t number);
  void Drop(uint64_t number, const v1::Reading& reading);
  void AddReadings(v1::FeedRequest& request);
  Duration EarliestServerClock(Time time) const;

  const std::string feeder_id_;
  const std::string process_id_;
  uint64_t attempt_ = 0;
  uint64_t last_put_ = 0;
  uint64_t delivered_ = 0;
  // Readings up to this number may have been sent on an earlier stream.
  uint64_t sent_before_ = 0;
  size_t request_limit_ = SIZE_MAX;
  std::vector<std::string> dropped_;
  // Readings by number, less the keys that later ones have replaced, and the reading of each key.
  std::map<uint64_t, Entry> latest_;
  std::map<Key, uint64_t> number_of_;

  // Of the current stream.
  bool streaming_ = false;
  bool answer_wanted_ = false;
  std::optional<Anchor> anchor_;
  Time last_heard_;
  Time next_ping_;
  uint64_t messages_sent_ = 0;
  uint64_t messages_answered_ = 0;
  // Readings up to this number have been sent. The next ones are in `whole_`, and those after them
  // only in `latest_`.
  uint64_t sent_through_ = 0;
  std::deque<Entry> whole_;
  v1::Pace pace_;
  Time last_sent_;
  std::optional<Time> held_until_;  // While all of `whole_` may wait.
  uint32_t messages_saved_ = 0;
  // Sequence numbers, with what `delivered_` becomes once they are answered.
  std::deque<std::pair<uint64_t, uint64_t>> awaited_;
};

}  // namespace grove::client_internal
