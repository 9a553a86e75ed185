#pragma once

#include "api/rest/call.hpp"
#include "mcp/protocol.hpp"
#include "profile/fields.hpp"

// The tools that src/mcp/catalog.cpp describes.
namespace berth::api::mcp {

using berth::mcp::text_result;

// About 8,000 tokens.
inline constexpr std::size_t max_output_bytes = 30'000;

// One call of a tool. It checks its `arguments` before it asks for the sandbox.
struct Use {
  Call& call;
  Fields arguments;
  std::string shell;  // The name of its session's.
  bool is_cancelled = false;
  std::function<void()> on_cancel;
  broker::Sandboxes::Handle was_stopped;

  std::string required_text(std::string_view key);
  static std::string path_in(const std::optional<std::string>& given);
  // Finishes the arguments, and gets or creates the sandbox.
  Async<Result<broker::Sandboxes::Handle>> sandbox();
};

using Outcome = Async<Result<json::Object>>;

json::Object image_result(std::string_view bytes, std::string_view type);

Outcome shell(Use& use);
Outcome process(Use& use);
Outcome screenshot(Use& use);
Outcome preview_url(Use& use);

Outcome read_file(Use& use);
Outcome write_file(Use& use);
Outcome edit_file(Use& use);
Outcome glob(Use& use);
Outcome grep(Use& use);

Outcome checkpoint(Use& use);
Outcome diff(Use& use);
Outcome rollback(Use& use);

}  // namespace berth::api::mcp
