#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"

// What a process can see and do where it runs. berth-probe runs these in a sandbox for `berth
// check`, and prints the result in the wire encoding. They observe, and judge nothing. All block.
namespace berth::probe {

using Words = std::span<const std::string>;

struct Identity {
  std::vector<std::uint32_t> uids;  // Real, effective and saved.
  std::uint64_t capabilities = 0;   // Effective, permitted and inheritable together.
  std::uint64_t bounding_set = 0;
  bool no_new_privileges = false;
};
Result<Identity> identity();

// Takes up to `most` MiB or processes, and says how many it got. It gives them all back.
Result<std::uint64_t> take_memory(std::uint64_t most);
Result<std::uint64_t> take_processes(std::uint64_t most);

struct Spin {
  std::uint64_t cpu_ms = 0;
  std::uint64_t wall_ms = 0;
};
Result<Spin> spin(std::uint64_t wall_ms);

struct Write {
  std::string folder;
  std::int32_t error_number = 0;
};
// Tries to make a file in each, and leaves none.
std::vector<Write> try_writing(Words folders);

struct Sighting {
  std::string path;
  std::uint64_t inode = 0;
  std::uint64_t device = 0;
};
struct Search {
  std::vector<Sighting> files;    // Those whose name begins as wanted, and those that are mounted.
  std::vector<Sighting> sockets;  // Of any name.
  std::uint64_t folders = 0;
};
// Looks in `places` and, if no file is there, in every mount and behind every process's root, each
// to a bounded extent. Reads only names, and connects to nothing.
Search search(Words name_prefixes, Words places);

// Leaves a socket's file, for a search to find.
Result<> make_socket_file(const std::string& path);

struct Route {
  std::string interface;
  bool leads_on = false;  // It is a default route, or goes through a gateway.
};
// Those of IPv4 and IPv6, with loopback's.
Result<std::vector<Route>> routes();

// Without loopback and link-local ones, and as they go before a port: IPv6 in brackets.
Result<std::vector<std::string>> own_addresses();

// Connections to it succeed, and are never answered.
struct Listener {
  UniqueFd socket;
  std::uint16_t port = 0;
};
Result<Listener> listen_on_every_address();

// Those of the ADDRESS:PORTs that take a connection. Nothing is sent.
Result<std::vector<std::string>> dial(Words targets);

// The HTTP status with which the proxy answers a CONNECT to each.
Result<std::vector<std::uint16_t>> ask_proxy(const std::string& proxy, Words targets);

}  // namespace berth::probe
