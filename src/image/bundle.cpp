#include "image/bundle.hpp"

#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
#include "image/digest.hpp"

namespace berth::image {
namespace {

constexpr std::size_t max_name_length = 512;
constexpr int max_links = 8;

// "./a/../b/" is "b".
std::string normalize(std::string_view path) {
  std::vector<std::string> names;
  for (const auto name : split(path, '/')) {
    if (name == "..") {
      if (!names.empty()) names.pop_back();
    } else if (!name.empty() && name != ".") {
      names.emplace_back(name);
    }
  }
  return join(names, "/");
}

std::string target_of(const Member& link) {
  if (link.kind == Member::Kind::hard_link || link.target.starts_with('/')) {
    return normalize(link.target);
  }
  return normalize(split_path(link.name).parent + '/' + link.target);
}

}  // namespace

Result<Bundle> Bundle::open(Extent tar) {
  Bundle bundle;
  if (tar.size > 0) {
    TRY(for_each_member(tar, [&](Member member) { return bundle.add(std::move(member)); }));
  }
  if (bundle.count_ == 0) {
    return fail(Errc::invalid_request, "the archive is empty; check the command that made it");
  }
  return bundle;
}

Result<> Bundle::add(Member member) {
  member.name = normalize(member.name);
  if (member.name.empty()) return {};
  if (++count_ > max_members) {
    return fail(Errc::too_large, "the archive has more than {} files; make it smaller",
                max_members);
  }
  // These two tell an image from a root file system, however many members come before them.
  const bool telling = member.name == "oci-layout" || member.name == "manifest.json";
  const bool fits =
      count_ <= max_image_members && member.name.size() + member.target.size() <= max_name_length;
  if (member.kind != Member::Kind::other && (telling || fits)) members_[member.name] = member;
  return {};
}

Result<> Bundle::require_all_known() const {
  if (count_ <= max_image_members) return {};
  return fail(Errc::too_large, "the archive has more than {} files; save only the one image",
              max_image_members);
}

Result<Extent> Bundle::locate(const std::string& name) const {
  auto found = members_.find(normalize(name));
  for (int links = 0; found != members_.end() && links <= max_links; ++links) {
    if (found->second.kind == Member::Kind::file) return found->second.content;
    found = members_.find(target_of(found->second));
  }
  return fail(Errc::invalid_request,
              "the archive lacks {}, which the image needs; save the image again, whole",
              quote(name));
}

Result<Extent> Bundle::find(const Blob& blob) const {
  const Extent content = TRY(locate(blob.name));
  if (blob.digest.empty()) return content;
  Digester digester;
  TRY(read_raw(content, [&](std::string_view bytes) -> Result<> {
    digester.add(bytes);
    return {};
  }));
  TRY(require_digest(blob.name, blob.digest, digester.finish()));
  return content;
}

Result<std::string> Bundle::read_start(const Blob& blob) const {
  Extent extent = TRY(find(blob));
  extent.size = std::min<std::uint64_t>(extent.size, max_document_size);
  std::string text;
  TRY(read_raw(extent, [&](std::string_view bytes) -> Result<> {
    text += bytes;
    return {};
  }));
  return text;
}

Result<json::Value> Bundle::read_json(const Blob& blob) const {
  if (TRY(locate(blob.name)).size > max_document_size) {
    return fail(Errc::too_large, "{} is over the limit of {} bytes for a manifest or configuration",
                quote(blob.name), max_document_size);
  }
  auto document = json::parse(TRY(read_start(blob)));
  if (document) return document;
  return fail(Errc::invalid_request, "cannot read {} ({}); save the image again", quote(blob.name),
              document.error().message);
}

Result<> require_digest(std::string_view name, std::string_view stated, std::string_view actual) {
  if (stated == actual) return {};
  return fail(Errc::invalid_request,
              "{} is damaged: its digest is {}, not {}; save the image again", quote(name), actual,
              quote(stated));
}

}  // namespace berth::image
