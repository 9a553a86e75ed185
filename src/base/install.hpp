#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

// Where berth's programs and data are.
namespace berth {

std::string_view version();

// Nothing if the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

// BERTH_HOME, else "berth" in the XDG data folder, as an absolute path. It may not exist yet.
Result<std::string> berth_home();

// Where something that is installed along with this program would be, such as "share/berth".
Result<std::string> installed_path(std::string_view relative_path);

// The path of another of berth's programs, such as "bin/berthd", installed along with this one.
Result<std::string> installed_program(std::string_view relative_path);

// The private broker's files in BERTH_HOME.
inline constexpr std::string_view private_socket_name = "berthd.sock";
inline constexpr std::string_view private_token_name = "token";

}  // namespace berth
