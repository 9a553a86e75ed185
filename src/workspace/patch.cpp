#include "workspace/patch.hpp"

#include <algorithm>

#include "tree/browse.hpp"
#include "workspace/text_diff.hpp"

namespace berth::workspace {
namespace {

using tree::Entry;

constexpr std::uint64_t max_text_size = 4 * mib;

const Entry* if_patchable(const Entry* entry) {
  const bool is_patchable =
      entry != nullptr && (entry->kind == tree::Kind::file || entry->kind == tree::Kind::symlink);
  return is_patchable ? entry : nullptr;
}

std::string mode_of(const Entry& entry) {
  return entry.kind == tree::Kind::symlink ? "120000" : format("10{:04o}", entry.mode);
}

// In C's quotes, if the name could be misread without.
std::string label_of(std::string_view side, std::string_view path) {
  const auto is_plain = [](unsigned char byte) {
    return byte >= ' ' && byte < 0x7F && byte != '"' && byte != '\\';
  };
  if (std::ranges::all_of(path, is_plain) && !path.contains(' '))
    return format("{}/{}", side, path);
  std::string label = format("\"{}/", side);
  for (const unsigned char byte : path) {
    label += is_plain(byte) ? std::string(1, static_cast<char>(byte)) : format("\\{:03o}", byte);
  }
  return label + '"';
}

// Nothing if it is not text.
Result<std::optional<std::string>> text_of(tree::Objects& objects, const Entry* entry) {
  if (entry == nullptr) return "";
  if (entry->kind == tree::Kind::symlink) return entry->target;
  if (entry->content.size > max_text_size) return std::nullopt;
  std::string text;
  TRY(tree::read_content(objects, entry->content, [&](std::string_view bytes) -> Result<> {
    text += bytes;
    return {};
  }));
  if (text.contains('\0')) return std::nullopt;
  return text;
}

Result<std::string> patch_for(const tree::Side& old_side, const tree::Side& new_side,
                              const std::string& path, const Entry* before, const Entry* after) {
  if (before == nullptr && after == nullptr) return "";
  // A link that leads elsewhere is told as a new one, or it would read as a file of one line.
  if (before != nullptr && after != nullptr &&
      (before->kind != after->kind || before->target != after->target)) {
    const std::string removal = TRY(patch_for(old_side, new_side, path, before, nullptr));
    return removal + TRY(patch_for(old_side, new_side, path, nullptr, after));
  }
  std::string text = format("diff --git {} {}\n", label_of("a", path), label_of("b", path));
  if (before == nullptr) {
    text += format("new file mode {}\n", mode_of(*after));
  } else if (after == nullptr) {
    text += format("deleted file mode {}\n", mode_of(*before));
  } else {
    if (before->mode != after->mode) {
      text += format("old mode {}\nnew mode {}\n", mode_of(*before), mode_of(*after));
    }
    if (same_content(*before, *after)) return text;
  }

  const std::string old_label = before != nullptr ? label_of("a", path) : "/dev/null";
  const std::string new_label = after != nullptr ? label_of("b", path) : "/dev/null";
  const auto old_text = TRY(text_of(old_side.objects, before));
  const auto new_text = TRY(text_of(new_side.objects, after));
  if (!old_text || !new_text) {
    return text + format("Binary files {} and {} differ\n", old_label, new_label);
  }
  if (*old_text == *new_text) return text;
  return text + format("--- {}\n+++ {}\n", old_label, new_label) +
         unified_hunks(*old_text, *new_text);
}

}  // namespace

Result<std::string> patch_of(const tree::Side& before, const tree::Side& after,
                             const std::string& path, const tree::Pair& change) {
  return tree::at_path(path, patch_for(before, after, path, if_patchable(change.before),
                                       if_patchable(change.after)));
}

Result<> write_patch(const tree::Side& before, const tree::Side& after, const tree::Sink& sink) {
  return tree::compare(before, after,
                       [&](const std::string& path, const tree::Pair& change) -> Result<bool> {
                         const std::string text = TRY(patch_of(before, after, path, change));
                         if (!text.empty()) TRY(sink(text));
                         return true;
                       });
}

}  // namespace berth::workspace
