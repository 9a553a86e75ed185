#include "base/install.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth {

std::string_view version() {
  return BERTH_VERSION;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Result<std::string> berth_home() {
  if (auto home = environment_variable("BERTH_HOME")) {
    if (home->starts_with('/')) return *home;
    return TRY(read_link(AT_FDCWD, "/proc/self/cwd")) + "/" + *home;
  }
  if (auto data = environment_variable("XDG_DATA_HOME"); data && data->starts_with('/')) {
    return *data + "/berth";
  }
  if (auto home = environment_variable("HOME"); home && home->starts_with('/')) {
    return *home + "/.local/share/berth";
  }
  return fail(Errc::invalid_request,
              "there is no home folder to keep berth's data in; set BERTH_HOME to a folder");
}

Result<std::string> installed_path(std::string_view relative_path) {
  const std::string bin = split_path(TRY(read_link(AT_FDCWD, "/proc/self/exe"))).parent;
  const std::string prefix = split_path(bin).parent;
  return format("{}/{}", prefix == "/" ? "" : prefix, relative_path);
}

Result<std::string> installed_program(std::string_view relative_path) {
  std::string path = TRY(installed_path(relative_path));
  if (::access(path.c_str(), X_OK) != 0) {
    return fail(Errc::unavailable,
                "{} is missing; berth's programs must be installed together, by the package or by "
                "`cmake --install`",
                quote(path));
  }
  return path;
}

}  // namespace berth
