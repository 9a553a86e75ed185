#include "init/modules.hpp"

#include <fnmatch.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::init {
namespace {

constexpr std::size_t max_index_size = 16 * mib;

// The kernel takes - and _ for the same.
std::string plain(std::string_view name) {
  std::string result(name);
  std::ranges::replace(result, '-', '_');
  return result;
}

// Each line of modules.dep is "FILE: DEPENDENCY...", with the most basic last.
Result<bool> load_named(std::string_view name) {
  const std::string folder = modules_folder();
  const std::string index = TRY(read_file(AT_FDCWD, folder + "/modules.dep", max_index_size));
  const std::string wanted = plain(name);
  for (const std::string_view line : split(index, '\n')) {
    const std::string_view file = line.substr(0, line.find(':'));
    const std::string_view base = file.substr(file.rfind('/') + 1);
    if (base.find(".ko") != wanted.size() || plain(base.substr(0, wanted.size())) != wanted)
      continue;
    const auto words = split(line, ' ');
    for (const std::string_view word : std::views::reverse(words)) {
      TRY(load_module_file(format("{}/{}", folder, word.substr(0, word.find(':')))));
    }
    return true;
  }
  return false;
}

}  // namespace

std::string modules_folder() {
  utsname system{};
  ::uname(&system);
  return format("/lib/modules/{}", system.release);
}

Result<> load_module_file(const std::string& path) {
  const auto file = TRY(open_at(AT_FDCWD, path, O_RDONLY));
  if (::syscall(SYS_finit_module, file.get(), "", 0) == 0 || errno == EEXIST) return {};
  return fail_errno("load the module {}", path);
}

// Each line of modules.alias is "alias PATTERN NAME".
Result<> load_module(std::string_view name) {
  if (TRY(load_named(name))) return {};
  const std::string wanted(name);
  const std::string aliases =
      TRY(read_file(AT_FDCWD, modules_folder() + "/modules.alias", max_index_size));
  Result<> loaded = fail(Errc::not_found, "the kernel has no module {}", name);
  for (const std::string_view line : split(aliases, '\n')) {
    constexpr std::string_view start = "alias ";
    if (!line.starts_with(start)) continue;
    const std::size_t last = line.rfind(' ');
    const std::string pattern(line.substr(start.size(), last - start.size()));
    if (::fnmatch(pattern.c_str(), wanted.c_str(), 0) != 0) continue;
    if (load_named(line.substr(last + 1)).value_or(false)) loaded = {};
  }
  return loaded;
}

}  // namespace berth::init
