#include "provider/vm/tools.hpp"

#include <array>

#include "async/alarm.hpp"
#include "async/descriptor.hpp"
#include "base/files.hpp"
#include "base/install.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace berth::provider::vm {
namespace {

constexpr std::string_view success_mark = "berth: done\n";
constexpr std::size_t kept_output = 64 * kib;
constexpr Seconds patience{1800};

}  // namespace

std::vector<std::string> as_tool(const std::vector<std::string>& argv) {
  std::vector<std::string> wrapped{
      "/bin/sh", "-c",
      format(R"(export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin; "$@" && printf '{}')",
             success_mark),
      "sh"};
  wrapped.insert(wrapped.end(), argv.begin(), argv.end());
  return wrapped;
}

Async<Result<std::string>> await_tool(UniqueFd output) {
  async::Descriptor pipe(std::move(output));
  const async::Alarm alarm(patience, [&] { pipe.close(); });
  std::string said;
  std::array<char, 4 * kib> buffer{};
  while (const auto count = co_await pipe.read_some(buffer)) {
    said.append(buffer.data(), *count);
    said.erase(0, said.size() - std::min(said.size(), kept_output));
  }
  if (said.ends_with(success_mark)) co_return said.substr(0, said.size() - success_mark.size());
  const std::string_view text = trim(said);
  co_return fail(said.contains("No space left") ? Errc::no_space : Errc::internal, "{}",
                 text.empty() ? "it was killed, or took over half an hour"
                              : printable(text.substr(text.rfind('\n') + 1, kib)));
}

Async<Result<std::string>> run_tool(const std::vector<std::string>& argv) {
  std::vector<std::string> environment;
  for (const char* name : {"http_proxy", "https_proxy", "no_proxy"}) {
    if (const auto value = environment_variable(name))
      environment.push_back(format("{}={}", name, *value));
  }
  const auto null = CO_TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  Pipe output = CO_TRY(make_pipe());
  CO_TRY(spawn(as_tool(argv), environment,
               std::array{null.get(), output.write.get(), output.write.get()}));
  output.write.reset();
  co_return co_await await_tool(std::move(output.read));
}

}  // namespace berth::provider::vm
