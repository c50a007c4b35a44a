#pragma once

#include <list>
#include <mutex>
#include <string>
#include <thread>

namespace grove::e2e {

// A TCP proxy from a free loopback port to a server on another, which can misbehave as a network
// does. Each change is in force when its call returns.
class Proxy {
 public:
  // `target` is 127.0.0.1:PORT.
  explicit Proxy(const std::string& target);
  ~Proxy();

  const std::string& address() const { return address_; }

  // Holds back every byte, and the news of a closed connection, until Flow.
  void Stall();
  void Flow();
  // Stalls the open connections for ever, as when a robot changes networks. New ones work.
  void Strand();
  // Lets what was stranded arrive after all.
  void Rescue();
  // The open connections carry nothing more to their clients.
  void LoseReplies();
  // The next thing that each open connection's client sends lacks that many bytes at its end, as
  // when it freezes, and the connection is then stranded.
  void Clip(size_t bytes);
  // Closes the open connections.
  void Cut();

 private:
  struct Connection {
    Connection(int client, int server) : client(client), server(server) {}
    Connection(const Connection&) = delete;
    ~Connection();

    // Returns false once either end has closed.
    bool Forward(int from, int to);

    const int client;
    const int server;
    bool stranded = false;
    bool loses_replies = false;
    size_t clipped_bytes = 0;
  };

  void Serve(const std::stop_token& stop);
  void Accept();

  const int target_port_;
  const int listener_;
  std::string address_;
  std::mutex mutex_;
  std::list<Connection> connections_;
  bool stalled_ = false;
  std::jthread thread_;
};

}  // namespace grove::e2e
