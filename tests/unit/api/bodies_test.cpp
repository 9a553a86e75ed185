#include "api/e2b/bodies.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/encoding.hpp"
#include "support/loop.hpp"

namespace berth::api::e2b {
namespace {

using test::fails;
using test::must;
using Files = std::vector<std::pair<std::string, std::string>>;

Async<Result<Files>> read_form(std::string body, std::size_t piece_size) {
  std::string_view rest = body;
  const Source source = [&]() -> Async<Result<std::string>> {
    std::string piece(rest.substr(0, piece_size));
    rest.remove_prefix(piece.size());
    co_return piece;
  };
  Multipart form = CO_TRY(Multipart::open(R"(multipart/form-data; boundary="b")", source));
  Files files;
  while (const auto part = CO_TRY(co_await form.next_part())) {
    std::string& content = files.emplace_back(part->filename, "").second;
    for (std::string piece; !(piece = CO_TRY(co_await form.read_some())).empty();) content += piece;
  }
  co_return files;
}

std::string part_with(std::string_view filename, std::string_view content) {
  return format(
      "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{}\"\r\n\r\n{}\r\n",
      filename, content);
}

TEST(Multipart, GivesEachFileHoweverTheBodyIsCut) {
  EXPECT_TRUE(rc::check([] {
    const auto content = rc::gen::suchThat(
        rc::gen::container<std::string>(rc::gen::elementOf(std::string("\r\n-bx"))),
        [](const std::string& text) { return !text.contains("\r\n--b"); });
    const Files files{{"a", *content}, {"b", ""}, {"c", *content}};
    std::string body;
    for (const auto& [name, text] : files) body += part_with(name, text);
    const auto piece_size = *rc::gen::inRange<std::size_t>(1, 200);
    RC_ASSERT(must(test::wait_for(read_form(body + "--b--\r\n", piece_size))) == files);
  }));
}

TEST(Multipart, ReadsOnlyTheEscapesThatBrowsersWrite) {
  const auto files = test::wait_for(read_form(part_with(R"(/a; b=%22c%20\)", "") + "--b--", 7));
  EXPECT_EQ(must(files).at(0).first, R"(/a; b="c%20\)");
}

TEST(Multipart, RefusesABodyThatIsCutShort) {
  EXPECT_TRUE(fails(test::wait_for(read_form(part_with("a", "text"), 7)), Errc::invalid_request));
}

Result<std::string> gunzip(std::string_view bytes, std::size_t piece_size) {
  Gunzip stream;
  for (std::string all;;) {
    if (stream.is_hungry()) {
      stream.feed(std::string(bytes.substr(0, piece_size)));
      bytes.remove_prefix(std::min(bytes.size(), piece_size));
    }
    const std::string piece = TRY(stream.take());
    if (piece.empty() && !stream.is_hungry()) return all;
    all += piece;
  }
}

TEST(Gunzip, TakesSeveralMembersAndOnlyWholeOnes) {
  const std::string member = from_base64("H4sIAAAAAAACA8tLLQcARUTjawMAAAA=").value();
  for (const std::size_t piece_size : {1, 5, 100}) {
    EXPECT_EQ(must(gunzip(member + member, piece_size)), "newnew");
    for (std::size_t size = 0; size < member.size(); ++size)
      EXPECT_TRUE(fails(gunzip(member.substr(0, size), piece_size), Errc::invalid_request)) << size;
  }
}

}  // namespace
}  // namespace berth::api::e2b
