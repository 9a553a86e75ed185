#include "base/stepwise.hpp"

#include <fcntl.h>
#include <linux/openat2.h>

#include <ranges>
#include <vector>

#include <climits>

#include "base/files.hpp"

namespace berth {
namespace {

constexpr int max_links = 40;
constexpr std::uint64_t known_flags = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_MAGICLINKS;

UniqueFd failing_with(int error_number) {
  errno = error_number;
  return {};
}

// The next name to look up is the last. An empty one, as after a final slash, counts as ".".
void push_names(std::vector<std::string>& names, std::string_view path) {
  for (const auto backwards : path | std::views::reverse | std::views::split('/')) {
    names.emplace_back(backwards.end().base(), backwards.begin().base());
    if (names.back().empty()) names.back() = ".";
  }
}

class Walk {
 public:
  Walk(int start, std::uint64_t resolve)
      : start_(start),
        is_confined_((resolve & RESOLVE_BENEATH) != 0),
        follows_links_((resolve & RESOLVE_NO_SYMLINKS) == 0) {}

  UniqueFd open(std::string_view path, int flags) {
    if (const int error_number = take(path)) return failing_with(error_number);
    for (;;) {
      const std::string name = std::move(names_.back());
      names_.pop_back();
      const bool is_last = names_.empty();
      if (name == ".." && is_confined_) {
        // Not the kernel's "..", which leads elsewhere once the folder has been moved.
        if (way_.empty()) return failing_with(EXDEV);
        way_.pop_back();
        if (is_last) names_.emplace_back(".");
      } else if (const auto target = read_link(here(), name);
                 target && (!is_last || (flags & O_NOFOLLOW) == 0)) {
        if (!follows_links_ || ++links_ > max_links) return failing_with(ELOOP);
        if (const int error_number = take(*target)) return failing_with(error_number);
      } else if (is_last) {
        return step(name, flags);
      } else if (name != ".") {
        way_.push_back(step(name, O_PATH | O_DIRECTORY));
        if (!way_.back()) return {};
      }
    }
  }

 private:
  [[nodiscard]] int here() const { return way_.empty() ? start_ : way_.back().get(); }

  [[nodiscard]] UniqueFd step(const std::string& name, int flags) const {
    return UniqueFd(::openat(here(), name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC));
  }

  // Returns an errno, or 0.
  int take(std::string_view path) {
    if (path.empty()) return ENOENT;
    if (path.size() >= PATH_MAX) return ENAMETOOLONG;
    if (path.starts_with('/') && is_confined_) return EXDEV;
    push_names(names_, path);
    if (path.starts_with('/')) names_.back() = "/";
    return 0;
  }

  int start_;
  bool is_confined_;
  bool follows_links_;
  int links_ = 0;
  std::vector<std::string> names_;
  std::vector<UniqueFd> way_;
};

}  // namespace

UniqueFd open_stepwise(int dir, std::string_view path, int flags, std::uint64_t resolve) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  if (creates || (resolve & ~known_flags) != 0 || resolve == RESOLVE_NO_MAGICLINKS) {
    return failing_with(ENOSYS);
  }
  if (resolve == 0) return UniqueFd(::openat(dir, std::string(path).c_str(), flags | O_CLOEXEC));
  return Walk(dir, resolve).open(path, flags);
}

}  // namespace berth
