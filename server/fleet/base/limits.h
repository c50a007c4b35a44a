#pragma once

#include <cstddef>

namespace grove::fleet {

struct Limits {
  size_t trees = 200'000;
  size_t keys = 1024;  // That one token writes to one tree.
  size_t value_bytes = size_t{4} << 20;
  size_t value_depth = 16;
  size_t blackboard_bytes = size_t{16} << 20;  // That one token writes to one tree.
  size_t node_bytes = size_t{64} << 20;        // That one tree's nodes write.
  size_t input_bytes = size_t{8} << 20;        // Of one leaf's ports.
  size_t executors = 20'000;
  size_t holds = 10'000;
  size_t runs = 100;         // Named runs kept for each tree, and as many unnamed.
  size_t actions = 256;      // At once, in one tree.
  size_t queued_runs = 100;  // In one tree.
  size_t queued_ticks = 16;  // Behind a tick that waits for an answer.
  size_t watchers = 256;
  size_t watch_events = 4096;  // Unread by one watcher, before a gap.
  size_t history_hours = size_t{30} * 24;
  size_t history_bytes = size_t{1} << 30;

  // No flag sets the rest. The simulation lowers them to reach their edges.

  // Saving runs on the thread that sends halts, so a batch is kept small.
  size_t batch_trees = 256;
  size_t batch_bytes = size_t{256} << 10;
  // Of history that waits for the store, before any is dropped.
  size_t history_backlog_bytes = size_t{16} << 20;
  // How much of Starts and Updates a Halt may find ahead of it on a stream, beside one message.
  size_t paced_bytes = size_t{64} << 10;
  size_t course_bytes = size_t{1} << 20;  // Of the steps that one run records.
};

}  // namespace grove::fleet
