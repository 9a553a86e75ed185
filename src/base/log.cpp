#include "base/log.hpp"

#include <poll.h>
#include <unistd.h>

#include <atomic>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace berth::log {
namespace {

std::string escape(std::string_view text) {
  constexpr std::size_t longest = 700;  // Even all escaped, a line fits one write to a pipe.
  std::string escaped;
  for (const char letter : printable(text.substr(0, longest))) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

void write(std::string_view level, std::string_view event, std::initializer_list<Field> fields) {
  auto line = format(R"({{"time":"{}","level":"{}","event":"{}")", format_time(unix_time_ms()),
                     level, event);
  for (const Field& field : fields) line += field.json;

  // A reader that has stopped must not stop the broker. The next line that gets out says what was
  // lost.
  static std::atomic<std::int64_t> dropped;
  pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
  if (::poll(&output, 1, 0) != 1) {
    ++dropped;
    return;
  }
  if (const auto count = dropped.exchange(0)) line += Field("droppedLines", count).json;
  ignore(write_all(STDERR_FILENO, line + "}\n"));
}

}  // namespace

Field::Field(std::string_view key, std::string_view text)
    : json(format(R"(,"{}":"{}")", key, escape(text))) {}

Field::Field(std::string_view key, std::int64_t number)
    : json(format(R"(,"{}":{})", key, number)) {}

void info(std::string_view event, std::initializer_list<Field> fields) {
  write("info", event, fields);
}

void warning(std::string_view event, std::initializer_list<Field> fields) {
  write("warning", event, fields);
}

void error(std::string_view event, std::initializer_list<Field> fields) {
  write("error", event, fields);
}

}  // namespace berth::log
