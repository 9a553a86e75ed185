#include "tree/lookahead.hpp"

#include <fcntl.h>

#include <algorithm>
#include <system_error>

namespace berth::tree {
namespace {

constexpr std::size_t least_names = 256;  // Fewer take less time than starting a thread saves.
constexpr std::size_t most_names = 65'536;

}  // namespace

Lookahead::Lookahead(int dir, std::span<const std::string> names) : count_(names.size()) {
  if (count_ < least_names) return;
  statuses_.resize(std::min(count_ * 2 / 3, most_names));
  const auto work = [this, dir, names](const std::stop_token& stop) {
    for (std::size_t done = 0; done < statuses_.size() && asked_ + done < count_; taken_ = ++done) {
      const char* name = names[count_ - 1 - done].c_str();
      if (stop.stop_requested() ||
          ::fstatat(dir, name, &statuses_[done], AT_SYMLINK_NOFOLLOW) != 0) {
        return;
      }
    }
  };
  try {
    thread_ = std::jthread(work);
  } catch (const std::system_error&) {
    statuses_.clear();  // No thread is to be had, and the scan does it all.
  }
}

const struct stat* Lookahead::next() {
  const std::size_t from_end = count_ - ++asked_;
  return from_end < taken_ ? &statuses_[from_end] : nullptr;
}

}  // namespace berth::tree
