#include "workspace/tar.hpp"

#include <map>

#include <climits>

#include "archive/reader.hpp"
#include "archive/writer.hpp"
#include "base/text.hpp"
#include "tree/audit.hpp"
#include "tree/browse.hpp"
#include "tree/content.hpp"

namespace berth::workspace {
namespace {

using tree::Entry;

// Members come in any order, so all their names are held in memory until the end.
constexpr std::uint64_t max_members = 500'000;
constexpr std::uint64_t max_link_bytes = 128 * mib;

Result<std::string> clean_path(std::string_view path) {
  return archive::clean_path(path, tree::max_depth, tree::max_depth * (tree::max_name_size + 1));
}

class TarReader {
 public:
  TarReader(const tree::Source& source, tree::Objects& objects, const tree::Totals& quota)
      : reader_(source, archive::EndMarker::required), objects_(objects), quota_(quota) {}

  Result<tree::Received> run() {
    while (const auto member = TRY(reader_.next_entry())) {
      const std::string path = TRY(clean_path(member->path));
      TRY(count_one());
      if (path != ".") TRY(tree::at_path(path, add(path, *member)));
    }
    received_.tree = TRY(store(root_, ""));
    return std::move(received_);
  }

 private:
  struct Node {
    Entry entry{.kind = tree::Kind::folder, .mode = 0755};
    std::uint64_t file = 0;  // The same for hard links to one file.
    bool is_linked = false;
    std::map<std::string, Node, std::less<>> children;
  };

  Result<> count_one() {
    if (++count_ <= max_members) return {};
    return fail(Errc::too_large, "a tar may have {} members; use `berth workspace import`",
                max_members);
  }

  // A header of 512 bytes can ask for another copy of a target, or of a long path.
  Result<> count_link(const std::string& text) {
    link_bytes_ += text.size();
    if (link_bytes_ <= max_link_bytes) return {};
    return fail(Errc::too_large,
                "a tar's links may have {} of targets; use `berth workspace import`",
                human_size(max_link_bytes));
  }

  // Makes the folders on the way.
  Result<Node*> node_at(std::string_view path) {
    Node* node = &root_;
    for (const auto name : split(path, '/')) {
      if (!node->entry.is_folder())
        return fail(Errc::invalid_request, "it is inside a file or link");
      if (!tree::is_name(name))
        return fail(Errc::invalid_request, "a name in it is over {} bytes", tree::max_name_size);
      const auto [child, is_new] = node->children.try_emplace(std::string(name));
      if (is_new && name.end() != path.end()) TRY(count_one());
      node = &child->second;
    }
    return node;
  }

  Result<> add(const std::string& path, const archive::Entry& member) {
    Node made{.entry{.mode = static_cast<std::uint16_t>(member.mode),
                     .modified{member.modified.tv_sec,
                               static_cast<std::uint32_t>(member.modified.tv_nsec)}},
              .file = count_};
    switch (member.kind) {
      case archive::Kind::file: made.entry.content = TRY(read_content(member.size)); break;
      case archive::Kind::folder: made.entry.kind = tree::Kind::folder; break;
      case archive::Kind::fifo: made.entry.kind = tree::Kind::fifo; break;
      case archive::Kind::symlink:
        if (member.target.size() >= PATH_MAX)
          return fail(Errc::invalid_request, "its target is over {} bytes", PATH_MAX - 1);
        made.entry = {.kind = tree::Kind::symlink,
                      .mode = 0777,
                      .modified = made.entry.modified,
                      .target = member.target};
        break;
      case archive::Kind::hard_link: {
        Node& first = *TRY(node_at(TRY(clean_path(member.target))));
        if (first.entry.is_folder())
          return fail(Errc::invalid_request, "it links to no earlier file");
        first.is_linked = true;
        made = first;
        break;
      }
      case archive::Kind::other:
        if (++received_.skipped_count <= tree::max_listed_paths) {
          received_.skipped.push_back({path, "it is a device or a socket"});
        }
        return {};
    }
    TRY(count_link(made.entry.target));
    Node& node = *TRY(node_at(path));
    if (made.entry.is_folder()) made.children = std::move(node.children);
    node = std::move(made);
    return {};
  }

  Result<tree::Content> read_content(std::int64_t size) {
    std::int64_t position = 0;
    while (const auto piece = TRY(reader_.next_piece())) {
      if (piece->offset < position) return fail(Errc::invalid_request, "its parts overlap");
      received_.sent_bytes += piece->bytes.size();
      if (received_.sent_bytes > quota_.bytes) return tree::too_many_bytes(quota_);
      TRY(builder_.add_hole(piece->offset - position));
      TRY(builder_.add(piece->bytes));
      position = piece->offset + std::ssize(piece->bytes);
    }
    TRY(builder_.add_hole(std::max<std::int64_t>(size - position, 0)));
    const auto [content, list] = TRY(builder_.finish());
    if (content.is_split) TRY(objects_.put(tree::Role::structure, list));
    return content;
  }

  Result<tree::Tree> store(Node& parent, const std::string& path) {
    tree::Folder folder;
    for (auto& [name, node] : parent.children) {
      const std::string child = tree::child_path(path, name);
      node.entry.name = name;
      if (node.entry.is_folder()) node.entry.tree = TRY(store(node, child));
      if (node.is_linked) {
        const auto [first, is_first] = first_paths_.try_emplace(node.file, child);
        if (!is_first) node.entry.same_as = first->second;
        TRY(count_link(node.entry.same_as));
      }
      folder.push_back(std::move(node.entry));
    }
    parent.children.clear();
    return tree::write_folder(objects_, folder);
  }

  archive::Reader reader_;
  tree::Objects& objects_;
  tree::Totals quota_;
  tree::ContentBuilder builder_{
      [this](std::string_view chunk) { return objects_.put(tree::Role::chunk, chunk); }};
  Node root_;
  std::uint64_t count_ = 0;
  std::uint64_t link_bytes_ = 0;
  std::map<std::uint64_t, std::string> first_paths_;
  tree::Received received_;
};

struct TarWriter {
  tree::Objects& objects;
  tree::Browser browser;
  archive::Writer writer;

  Result<> add_folder(const std::string& path, const tree::Tree& tree) {
    for (const Entry& entry : TRY(tree::at_path(path, tree::read_folder(objects, tree.digest)))) {
      const std::string child = tree::child_path(path, entry.name);
      TRY(tree::at_path(child, add(child, entry)));
      if (entry.is_folder()) TRY(add_folder(child, entry.tree));
    }
    return {};
  }

  Result<> add(const std::string& path, const Entry& entry) {
    archive::Entry member{.kind = archive::Kind::fifo,
                          .path = path,
                          .target = entry.target,
                          .mode = entry.mode,
                          .modified{entry.modified.seconds, entry.modified.nanoseconds}};
    if (entry.is_folder()) member.kind = archive::Kind::folder;
    if (entry.kind == tree::Kind::symlink) member.kind = archive::Kind::symlink;
    if (TRY(browser.can_link(path, entry))) {
      member.kind = archive::Kind::hard_link;
      member.target = entry.same_as;
    } else if (entry.kind == tree::Kind::file) {
      return add_file(std::move(member), entry.content);
    }
    return writer.add_entry(member);
  }

  Result<> add_file(archive::Entry member, const tree::Content& content) {
    member.kind = archive::Kind::file;
    member.size = static_cast<std::int64_t>(content.size);
    if (content.data_size < content.size) {
      std::int64_t offset = 0;
      for (const tree::Extent& extent : TRY(tree::extents_of(objects, content))) {
        if (!extent.is_hole()) member.data_ranges.emplace_back(offset, extent.size);
        offset += static_cast<std::int64_t>(extent.size);
      }
      if (member.data_ranges.empty()) member.data_ranges.emplace_back(offset, 0);
    }
    TRY(writer.add_entry(member));
    return tree::read_content(objects, content,
                              [this](std::string_view bytes) { return writer.add_content(bytes); });
  }
};

}  // namespace

Result<tree::Received> read_tar(const tree::Source& source, tree::Objects& objects,
                                const tree::Totals& quota) {
  return TarReader(source, objects, quota).run();
}

Result<> write_tar(tree::Objects& objects, const tree::Tree& tree, const tree::Sink& sink) {
  TarWriter output{objects, {objects, tree}, {sink, archive::Writer::Times::exact}};
  TRY(output.writer.start());
  TRY(output.add_folder("", tree));
  return output.writer.finish();
}

}  // namespace berth::workspace
