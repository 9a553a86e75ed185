#include "tree/send.hpp"

#include "tree/browse.hpp"
#include "tree/compare.hpp"

namespace berth::tree {
namespace {

class Sender {
 public:
  Sender(Objects& objects, const Tree& to, const Sink& sink)
      : objects_(objects), browser_(objects, to), output_(sink) {}

  Result<> run(const Tree& from, const Tree& to) {
    TRY(send_folder("", from, to));
    TRY(output_.write(RecordType::end, to.digest.raw()));
    return output_.flush();
  }

 private:
  Result<> send_folder(const std::string& path, const Tree& from, const Tree& to) {
    if (from == to) return {};
    const Folder before = TRY(at_path(path, read_folder(objects_, from.digest)));
    const Folder after = TRY(at_path(path, read_folder(objects_, to.digest)));
    for (auto [old, wanted] : pair_up(before, after)) {
      if (old != nullptr && (wanted == nullptr || old->is_folder() != wanted->is_folder())) {
        if (old->is_folder()) TRY(send_inside(path, *old, old->tree, {}));
        TRY(output_.write(RecordType::remove, encode(*old)));
        old = nullptr;
      }
      if (wanted == nullptr || (old != nullptr && *old == *wanted)) continue;
      TRY(wanted->is_folder() ? send_inside(path, *wanted, tree_of(old), wanted->tree)
                              : send_file(child_path(path, wanted->name), old, *wanted));
    }
    return {};
  }

  Result<> send_inside(const std::string& parent, const Entry& folder, const Tree& from,
                       const Tree& to) {
    TRY(output_.write(RecordType::enter, encode(folder)));
    TRY(send_folder(child_path(parent, folder.name), from, to));
    return output_.write(RecordType::leave);
  }

  Result<> send_file(const std::string& path, const Entry* old, Entry wanted) {
    if (!TRY(browser_.can_link(path, wanted))) wanted.same_as.clear();
    if (old != nullptr && same_content(*old, wanted) && old->same_as == wanted.same_as) {
      return *old == wanted ? Result<>{} : output_.write(RecordType::adjust, encode(wanted));
    }
    if (old != nullptr) TRY(output_.write(RecordType::expect, encode(*old)));
    TRY(output_.write(RecordType::put, encode(wanted)));
    if (wanted.kind != Kind::file || !wanted.same_as.empty()) return {};

    const auto extents = TRY(at_path(path, extents_of(objects_, wanted.content)));
    if (wanted.content.is_split) TRY(output_.write(RecordType::structure, encode(extents)));
    for (const Extent& extent : extents) {
      if (extent.is_hole()) continue;
      TRY(output_.write(RecordType::chunk, TRY(at_path(path, objects_.get(extent.digest)))));
    }
    return {};
  }

  Objects& objects_;
  Browser browser_;
  RecordWriter output_;
};

}  // namespace

Result<> send(Objects& objects, const Tree& from, const Tree& to, const Sink& sink) {
  return Sender(objects, to, sink).run(from, to);
}

}  // namespace berth::tree
