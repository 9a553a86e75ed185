#pragma once

#include <cstdint>
#include <string>

namespace berth {

// The result of trying one step of making a sandbox on this host.
struct Finding {
  enum class Verdict : std::uint8_t { ok, warning, failed };

  std::string step;
  Verdict verdict = Verdict::ok;
  std::string detail;
  std::string fix;

  [[nodiscard]] std::string sentence() const { return fix.empty() ? detail : detail + "; " + fix; }
};

}  // namespace berth
