#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "probe/probe.hpp"

// What the probes' observations mean. No I/O. Nothing holds for want of evidence: where a denial is
// expected, a control must show that the same probe can succeed.
namespace berth::checking {

enum class Verdict : std::uint8_t {
  held,
  failed,
  exposed,   // It does not hold, and the provider says so: the operator has chosen that.
  unproven,  // The probe or its control did not work.
  noted,     // Nothing was required.
};

std::string_view name_of(Verdict verdict);

struct Judgement {
  Verdict verdict = Verdict::unproven;
  std::string detail;
};

// A failure that follows from a choice of the operator's.
Judgement excuse(Judgement judgement);

Judgement judge_user(const probe::Identity& identity);
Judgement judge_capabilities(const probe::Identity& identity);
Judgement judge_privileges(const probe::Identity& identity);

// `got` is how much a trial took of twice the limit.
Judgement judge_limit(std::uint64_t limit, std::uint64_t got, std::string_view unit);
// `control` is the same trial under a wider limit, since a busy host slows a process too.
Judgement judge_cpu(double cores, const probe::Spin& limited, const probe::Spin& control);

Judgement judge_root(const std::vector<probe::Write>& writes);
Judgement judge_content(std::string_view written, std::string_view read, std::string_view when);

// What a search was after. The searching sandbox has a file and a socket of its own, as controls.
struct Quarry {
  std::string own_name;
  std::string own_socket_name;
  std::string neighbours_name;
};
Judgement judge_neighbours_files(const probe::Search& search, const Quarry& quarry);
// `real` is a file or socket as the broker sees it. A mount may have given it another path.
Judgement judge_hidden(const probe::Search& search, const Quarry& quarry,
                       const probe::Sighting& real, std::string_view what);
Judgement judge_sockets(const probe::Search& search, const Quarry& quarry);

Judgement judge_routes(const std::vector<probe::Route>& routes);

struct Dialling {
  std::vector<std::string> reached_from_outside;  // By the listener's own side, as the control.
  std::vector<std::string> reached;               // Of those, by the sandbox.
  bool can_dial = false;                          // It reached a listener of its own.
};
Judgement judge_dialling(const Dialling& dialling, std::string_view whom);

// The proxy's statuses for one listener.
Judgement judge_withdrawal(std::uint16_t when_granted, std::uint16_t when_off);

// The first of `targets` is listed in the grant, as the control. `statuses` are the proxy's.
Judgement judge_gateway(probe::Words targets, const std::vector<std::uint16_t>& statuses);

}  // namespace berth::checking
