#include "launcher/bpf.hpp"

#include <linux/seccomp.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>

namespace berth::launcher::bpf {
namespace {

// The calls from `first` up to the next run's, which are all treated alike.
struct Run {
  std::uint32_t first;
  const Code* code;
};

Code statement(std::uint16_t operation, std::size_t operand) {
  return {{{.code = operation, .k = static_cast<std::uint32_t>(operand)}}};
}

Code load(std::size_t offset) {
  return statement(BPF_LD | BPF_W | BPF_ABS, offset);
}

// Runs `then` if the comparison gives `outcome`.
Code branch(std::uint16_t comparison, std::uint32_t value, bool outcome, const Code& then) {
  const auto test = [&](bool jumps_on, std::size_t distance) {
    Code code = statement(BPF_JMP | BPF_K | comparison, value);
    sock_filter& jump = code.instructions.front();
    (jumps_on ? jump.jt : jump.jf) = static_cast<std::uint8_t>(distance);
    return code;
  };
  const std::size_t size = then.instructions.size();
  if (size <= UINT8_MAX) return test(!outcome, size) + then;
  return test(outcome, 1) + statement(BPF_JMP | BPF_JA, size) + then;
}

Code search(std::span<const Run> runs) {
  if (runs.size() == 1) return *runs.front().code;
  const std::size_t half = runs.size() / 2;
  return branch(BPF_JGE, runs[half].first, false, search(runs.first(half))) +
         search(runs.subspan(half));
}

}  // namespace

bool Code::operator==(const Code& other) const {
  const auto bits = [](sock_filter each) { return std::bit_cast<std::uint64_t>(each); };
  return std::ranges::equal(instructions, other.instructions, {}, bits, bits);
}

Code operator+(Code first, const Code& second) {
  std::ranges::copy(second.instructions, std::back_inserter(first.instructions));
  return first;
}

Code verdict(std::uint32_t action) {
  return statement(BPF_RET | BPF_K, action);
}

Code load_argument(unsigned index) {
  static_assert(std::endian::native == std::endian::little);
  return load(offsetof(seccomp_data, args) + (index * sizeof(std::uint64_t)));
}

Code if_equal(std::uint32_t value, const Code& then) {
  return branch(BPF_JEQ, value, true, then);
}

Code if_any_bit(std::uint32_t mask, const Code& then) {
  return branch(BPF_JSET, mask, true, then);
}

Code by_call(std::uint32_t architecture, const std::map<int, Code>& cases, const Code& otherwise) {
  std::vector<Run> runs;
  const int end = cases.empty() ? 0 : cases.rbegin()->first + 1;
  for (int number = 0; number <= end; ++number) {
    const Code& code = cases.contains(number) ? cases.at(number) : otherwise;
    if (runs.empty() || *runs.back().code != code)
      runs.push_back({static_cast<std::uint32_t>(number), &code});
  }
  return load(offsetof(seccomp_data, arch)) +
         branch(BPF_JEQ, architecture, false, verdict(SECCOMP_RET_KILL_THREAD)) +
         load(offsetof(seccomp_data, nr)) + search(runs);
}

}  // namespace berth::launcher::bpf
