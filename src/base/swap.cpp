#include "base/swap.hpp"

#include <sys/swap.h>

#include <array>

#include "base/files.hpp"

namespace berth {

// As mkswap would: a version and the last page's number, and a mark that ends the first page.
Result<> turn_on_swap(const std::string& path, std::uint64_t bytes) {
  constexpr std::size_t page = swap_header_size;
  constexpr std::string_view mark = "SWAPSPACE2";
  const std::array<std::uint32_t, 2> header{1, static_cast<std::uint32_t>(bytes / page)};
  std::string first(kib, '\0');
  first.append(reinterpret_cast<const char*>(header.data()), sizeof header);
  first.resize(page - mark.size());
  TRY(write_setting(AT_FDCWD, path, first.append(mark)));
  TRY(check(::swapon(path.c_str(), SWAP_FLAG_DISCARD), "turn on swap"));
  return {};
}

}  // namespace berth
