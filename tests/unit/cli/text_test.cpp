#include <gtest/gtest.h>

#include "cli/endpoint.hpp"
#include "cli/location.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

std::string parts_of(std::string_view url) {
  const auto endpoint = parse_endpoint(url);
  if (!endpoint) return std::string(name_of(endpoint.error().code));
  if (!endpoint->socket_path.empty()) return endpoint->socket_path;
  return endpoint->host + " " + endpoint->port + " " + endpoint->prefix;
}

TEST(Endpoint, AcceptsHttpAndUnix) {
  EXPECT_EQ(parts_of("http://broker"), "broker 80 ");
  EXPECT_EQ(parts_of("https://broker"), "broker 443 ");
  EXPECT_EQ(parts_of("HTTP://broker:7411/a/b/"), "broker 7411 /a/b");
  EXPECT_EQ(parts_of("http://[::1]"), "[::1] 80 ");
  EXPECT_EQ(parts_of("http://[::1]:7411/"), "[::1] 7411 ");
  EXPECT_EQ(parts_of("unix:///run/berth.sock"), "/run/berth.sock");
}

TEST(Endpoint, RefusesTheRest) {
  for (const char* url : {"broker:7411", "http://", "http://:1", "http://a:", "http://a:65536",
                          "http://u:p@a", "http://a/?q", "http://a/\r\nb", "unix://relative"}) {
    EXPECT_EQ(parts_of(url), "invalid_request") << url;
  }
}

TEST(Location, NeedsANameBeforeTheColon) {
  EXPECT_EQ(parse_location("dev:a:b").sandbox, "dev");
  EXPECT_EQ(parse_location("dev:a:b").path, "a:b");
  EXPECT_EQ(parse_location("dev:").path, ".");
  EXPECT_FALSE(parse_location("dev:-").is_standard_stream());
  for (const char* word : {"dev", "./a:b", "/a:b", "a/b:c", ":a", "-"}) {
    EXPECT_TRUE(parse_location(word).is_local()) << word;
    EXPECT_EQ(parse_location(word).path, word);
  }
}

TEST(Location, ACopyNeverLeavesItsFolder) {
  EXPECT_EQ(name_of_copy("a/b/"), "b");
  for (const char* path : {"a/.", ".", "..", "a/../", "/"}) EXPECT_EQ(name_of_copy(path), "");
}

TEST(Output, TablesAreAlignedAndSafe) {
  EXPECT_EQ(table({{"ID", "COMMAND"}, {"1234", "\x1b[2J"}}), "ID    COMMAND\n1234  \\x1b[2J\n");
}

TEST(Output, JsonIsSafeAndStillMeansTheSame) {
  const auto value = json::parse(R"({"a":["\u001b\u007f\u009b£",1.5],"b":{}})").value();
  EXPECT_EQ(indented_json(value), R"({
  "a": [
    "\u001b\u007f\u009b£",
    1.5
  ],
  "b": {}
}
)");
}

}  // namespace
}  // namespace berth::cli
