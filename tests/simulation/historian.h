#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/simulation/line.h"

namespace grove::simulation {

// Follows the history by cursor, through ListEvents and through a Watch. Each must get what one
// reading at the end does, and that must be what happened, with no gap or repeat.
class Historian {
 public:
  Historian(World& world, Service& server, Desk& desk, const Facts& facts);

  const std::shared_ptr<Link>& link() const { return link_; }
  void OnLogged(const v1::Event& event);
  // Nothing more will happen. It needs four leases of calm before Check.
  void WindUp();
  void Check() const;

 private:
  struct Transcript {
    std::vector<v1::Event> events;
    std::string cursor;
  };

  void Poll();
  void ReadOn(Transcript& transcript, int page_size);
  void Open();
  void Pull(fleet::Fleet& fleet);
  void CheckAgainstLog() const;
  void CheckRuns() const;

  World& world_;
  Service& server_;
  const Facts& facts_;
  Line line_;
  std::shared_ptr<Link> link_;
  fleet::StreamId opened_ = 0;  // The last stream that the server has taken.
  Host* host_ = nullptr;        // Of that stream.
  bool retired_ = false;
  Transcript listed_;
  Transcript watched_;
  Transcript whole_;
  // The events that are never folded, by tree and boot.
  std::map<std::string, std::map<int, std::vector<std::string>>> logged_;
  uint64_t foldable_logged_ = 0;
};

}  // namespace grove::simulation
