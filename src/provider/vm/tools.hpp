#pragma once

#include <string>
#include <vector>

#include "async/async.hpp"
#include "base/fd.hpp"

// Programs of the host that the provider runs to their end.
namespace berth::provider::vm {

// berthd cannot wait for a child, so this makes a command line that says how it has ended.
std::vector<std::string> as_tool(const std::vector<std::string>& argv);

// Reads that command's output to its end. A failure's message is its last line.
Async<Result<std::string>> await_tool(UniqueFd output);

// As berthd's own user, so only on input that it trusts.
Async<Result<std::string>> run_tool(const std::vector<std::string>& argv);

}  // namespace berth::provider::vm
