#include "compiler/yaml.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

namespace berth::yaml {
namespace {

constexpr std::size_t longest_value = 128 * kib;
constexpr std::size_t longest_list = 1000;

// Things that are hard to see in an editor, and that the YAML library does not name.
std::string_view likely_cause(const std::string& text) {
  if (text.contains(" *.") || text.contains("[*."))
    return "; put quotes around a host that begins with *";
  if (text.contains("\n\t")) return "; indent with spaces, not tabs";
  if (text.contains("\u00A0")) return "; replace its no-break spaces with plain ones";
  if (text.contains("```")) return "; remove the lines of backquotes";
  if (text.contains('\r') && !text.contains('\n')) return "; save it with LF or CRLF line ends";
  return "";
}

class DocumentStart final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& start) override { mark = start; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}

  YAML::Mark mark;
};

// At a token that cannot begin a document, such as a comma, yaml-cpp finds empty ones for ever.
std::optional<YAML::Mark> where_stuck(const std::string& text) {
  std::istringstream input(text);
  YAML::Parser parser(input);
  DocumentStart start;
  for (int last = -1; parser.HandleNextDocument(start); last = start.mark.pos) {
    if (start.mark.pos == last) return start.mark;
  }
  return std::nullopt;
}

}  // namespace

Result<YAML::Node> Parser::load(const std::string& text) const {
  try {
    if (const auto mark = where_stuck(text))
      return refuse(*mark, "this is not valid YAML: remove the stray punctuation on this line");
    auto documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1)
      return refuse(documents[1].Mark(), "remove the `---` above this line");
    return documents.empty() ? YAML::Node() : documents.front();
  } catch (const YAML::DeepRecursion& error) {
    return refuse(error.mark, format("this is nested more than {} deep", error.depth() - 1));
  } catch (const YAML::Exception& error) {
    return refuse(error.mark,
                  format("this is not valid YAML: {}{}", error.msg, likely_cause(text)));
  }
}

std::string Parser::place(const YAML::Mark& mark) const {
  return format("{}:{}", file_, std::max(mark.line, 0) + 1);
}

Failure Parser::refuse(const YAML::Mark& mark, const std::string& complaint) const {
  return fail(Errc::invalid_request, "{}: {}", place(mark), complaint);
}

Result<> Parser::blame(const YAML::Node& node, const Result<>& result) const {
  return result ? result : refuse(node.Mark(), result.error().message);
}

Result<std::string> Parser::read_text(const YAML::Node& node) const {
  if (!node.IsScalar()) return refuse(node.Mark(), "expected a single value");
  if (node.Scalar().size() > longest_value) {
    return refuse(node.Mark(), format("a value may be {} KiB at most", longest_value / kib));
  }
  return std::string(trim(node.Scalar()));
}

Result<> Parser::read_map(const YAML::Node& node, const Keys& keys) const {
  if (node.IsNull()) return {};
  if (!node.IsMap()) return refuse(node.Mark(), "expected lines of the form `key: value`");
  std::vector<std::string_view> known;
  for (const auto& [key, reader] : keys) known.push_back(key);
  std::set<std::string> seen;
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    const auto reader = keys.find(key);
    if (reader == keys.end()) {
      std::string advice = suggestion(key, known);
      if (advice.empty())
        advice =
            "; here there are " + join(std::vector<std::string>(known.begin(), known.end()), ", ");
      return refuse(entry.first.Mark(), format("there is no key {}{}", quote(key), advice));
    }
    if (!seen.insert(key).second) return refuse(entry.first.Mark(), quote(key) + " is given twice");
    if (!entry.second.IsNull()) TRY(reader->second(entry.second));
  }
  return {};
}

Reader Parser::map(Keys keys) const {
  return [this, keys = std::move(keys)](const YAML::Node& node) { return read_map(node, keys); };
}

Reader Parser::text(std::string& value) const {
  return [this, &value](const YAML::Node& node) -> Result<> {
    value = TRY(read_text(node));
    return {};
  };
}

Reader Parser::each(Reader element) const {
  return [this, element = std::move(element)](const YAML::Node& node) -> Result<> {
    if (!node.IsSequence()) return element(node);
    if (node.size() > longest_list) {
      return refuse(node.Mark(), format("a list may have {} entries at most", longest_list));
    }
    for (const auto& next : node) TRY(element(next));
    return {};
  };
}

Reader Parser::list(std::vector<std::string>& values) const {
  return each(
      [this, &values](const YAML::Node& node) { return text(values.emplace_back())(node); });
}

Reader Parser::boolean(bool& value) const {
  return [this, &value](const YAML::Node& node) -> Result<> {
    if (YAML::convert<bool>::decode(node, value)) return {};
    return refuse(node.Mark(), format("expected true or false, not {}", quote(node.Scalar())));
  };
}

Reader Parser::duration(Milliseconds& value) const {
  return [this, &value](const YAML::Node& node) -> Result<> {
    value = parse_duration(trim(node.Scalar())).value_or(Milliseconds(0));
    if (value > Milliseconds(0)) return {};
    return refuse(node.Mark(),
                  format("expected a time above zero, such as 30s, not {}", quote(node.Scalar())));
  };
}

Reader Parser::size(std::uint64_t& value) const {
  return [this, &value](const YAML::Node& node) -> Result<> {
    value = parse_size(trim(node.Scalar())).value_or(0);
    if (value > 0) return {};
    return refuse(node.Mark(),
                  format("expected a size such as 500MiB, not {}", quote(node.Scalar())));
  };
}

Result<std::string> Parser::choice(const YAML::Node& node,
                                   std::span<const std::string_view> choices) const {
  for (const auto choice : choices) {
    if (equal_ignoring_case(trim(node.Scalar()), choice)) return std::string(choice);
  }
  const std::vector<std::string> names(choices.begin(), choices.end());
  return refuse(node.Mark(), format("{} is not one of: {}{}", quote(node.Scalar()),
                                    join(names, ", "), suggestion(node.Scalar(), choices)));
}

}  // namespace berth::yaml
