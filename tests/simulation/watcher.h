#pragma once

#include <deque>
#include <map>
#include <string>

#include "tests/simulation/service.h"

namespace grove::simulation {

// Keeps a Watch open, and fails the world unless what it reads adds up to what the server says.
class Watcher {
 public:
  Watcher(World& world, Service& server, Target target);

  const std::shared_ptr<Link>& link() const { return link_; }
  void OnLogged(const v1::Event& event);
  void Retire();

 private:
  void Open();
  void Pull(fleet::Fleet& fleet);
  void Apply(const v1::WatchResponse& message);
  void KeepComparing();
  void Compare(const fleet::Fleet& fleet);

  World& world_;
  Service& server_;
  const Target target_;
  std::shared_ptr<Link> link_;
  fleet::StreamId opened_ = 0;  // The last stream that the server has taken.
  Host* host_ = nullptr;        // Of that stream.
  bool retired_ = false;
  std::map<std::string, std::string> picture_;  // By tree ID.
  std::deque<std::string> unread_;              // Events.
};

}  // namespace grove::simulation
