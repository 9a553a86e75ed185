#include "launcher/layer.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tree/lookahead.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t max_depth = 512;
constexpr std::string_view opaque = "opaque";
constexpr const char* links_folder = "links";

using Path = std::vector<std::string>;

// Nothing at all, a whiteout, or a socket, which means nothing without its process.
bool is_absence(mode_t mode) {
  return !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode);
}

std::optional<struct stat> status_of(int dir, const std::string& name) {
  struct stat status{};
  if (dir < 0 || ::fstatat(dir, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return std::nullopt;
  }
  return status;
}

Result<UniqueFd> enter(int dir, const std::string& name) {
  return open_at(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

// A folder of the layer, made only once something needs it.
class Target {
 public:
  Target(Target* parent, int dir, const std::string& name)
      : parent_(parent), dir_(dir), name_(name) {}

  Result<int> get() {
    if (made) return made.get();
    if (parent_ != nullptr) dir_ = TRY(parent_->get());
    TRY(check(::mkdirat(dir_, name_.c_str(), 0700), "make {}", quote(name_)));
    made = TRY(enter(dir_, name_));
    return made.get();
  }

  [[nodiscard]] std::string path() const {
    return parent_ != nullptr ? format("{}/{}", parent_->path(), name_) : name_;
  }

  UniqueFd made;

 private:
  Target* parent_;
  int dir_;
  const std::string& name_;
};

// One folder, in each of the places that an overlay merges.
struct Place {
  UniqueFd own;
  std::optional<Path> path_beneath;  // Nothing if the snapshots beneath are hidden.
  bool is_whole = false;             // Only then are the next two open.
  std::vector<UniqueFd> layers;
  UniqueFd image;
  bool has_same_names = false;  // As when it was last noted.
};

class LayerWriter {
 public:
  LayerWriter(const Volume& volume, int dir, Durability& durability)
      : volume_(volume),
        dir_(dir),
        durability_(durability),
        settling_(volume.own, tree::file_clock) {}

  Result<Noted> run(const Noted& before, Extent extent, const std::string& name) {
    Place top{TRY(enter(volume_.own, ".")), Path{}, extent == Extent::whole};
    if (top.is_whole) top.layers = TRY(open_beneath({}));
    if (top.is_whole && volume_.image >= 0) top.image = TRY(enter(volume_.image, "."));
    Target target(nullptr, dir_, name);
    TRY(target.get());
    TRY(make_directory(dir_, links_folder, 0700));
    Noted noted{.name = name};
    TRY(write_entries(top, top.is_whole ? nothing_ : before, noted, target, 0));
    TRY(finish_folder(top.own.get(), target));
    TRY(remove_tree(dir_, links_folder));
    return noted;
  }

 private:
  [[nodiscard]] bool is_overlay() const { return !volume_.layers.empty() || volume_.image >= 0; }

  [[nodiscard]] std::string mark_of(int folder) const {
    if (!is_overlay()) return "";
    std::array<char, 4 * kib> value;
    const auto read = [&](const char* name) {
      const std::string attribute = volume_.overlay_attributes + name;
      const ssize_t size = ::fgetxattr(folder, attribute.c_str(), value.data(), value.size());
      return std::string(value.data(), std::max<ssize_t>(size, 0));
    };
    if (read("opaque") == "y") return std::string(opaque);
    const std::string origin =
        volume_.overlay_attributes.starts_with("user") ? "" : read("redirect");
    return origin.empty() ? "" : "=" + origin;
  }

  // The folders called `name` that merge. Sets `hides` if one of them, or a file, ends the search.
  Result<std::vector<UniqueFd>> descend(const std::vector<UniqueFd>& layers,
                                        const std::string& name, bool& hides) const {
    std::vector<UniqueFd> found;
    for (const UniqueFd& layer : layers) {
      const auto status = status_of(layer.get(), name);
      if (!status) continue;
      if (S_ISDIR(status->st_mode)) found.push_back(TRY(enter(layer.get(), name)));
      hides = !S_ISDIR(status->st_mode) || mark_of(found.back().get()) == opaque;
      if (hides) break;
    }
    return found;
  }

  Result<std::vector<UniqueFd>> open_beneath(const Path& path) const {
    std::vector<UniqueFd> layers;
    layers.reserve(volume_.layers.size());
    for (const int layer : volume_.layers) layers.push_back(TRY(enter(layer, ".")));
    for (const std::string& name : path) {
      if (name == "..") return fail(Errc::damaged, "a folder was renamed from outside the sandbox");
      bool hides = false;
      layers = TRY(descend(layers, name, hides));
    }
    return layers;
  }

  static std::optional<Path> path_beneath(const Place& parent, const std::string& name,
                                          std::string_view mark) {
    if (mark == opaque) return std::nullopt;
    std::optional<Path> path = mark.starts_with("=/") ? Path{} : parent.path_beneath;
    if (!path) return path;
    for (const auto part : split(mark.empty() ? name : mark.substr(1), '/')) {
      if (!part.empty()) path->emplace_back(part);
    }
    return path;
  }

  Result<> write_entries(const Place& place, const Noted& before, Noted& noted, Target& target,
                         std::size_t depth) {
    if (depth > max_depth) {
      return fail(Errc::too_large, "a snapshot holds folders up to {} deep, and {} is deeper",
                  max_depth, quote(target.path()));
    }
    std::vector<std::string> names;
    const auto add = [&](std::string_view name) { names.emplace_back(name); };
    if (place.own && !place.has_same_names) TRY(for_each_name(place.own.get(), add));
    for (const UniqueFd& layer : place.layers) TRY(for_each_name(layer.get(), add));
    for (const Noted& entry : before.entries) add(entry.name);
    if (!place.has_same_names) std::ranges::sort(names);
    noted.entries.reserve(before.entries.size());
    names.erase(std::ranges::unique(names).begin(), names.end());

    auto earlier = before.entries.begin();
    tree::Lookahead lookahead(place.own.get(), names);
    for (const std::string& name : names) {
      const bool is_known = earlier != before.entries.end() && earlier->name == name;
      TRY(write_entry(place, name, lookahead.next(), is_known ? *earlier++ : nothing_, noted,
                      target, depth));
    }
    return {};
  }

  Result<> write_entry(const Place& place, const std::string& name, const struct stat* foreseen,
                       const Noted& before, Noted& folder, Target& target, std::size_t depth) {
    int source = place.own.get();
    auto status = foreseen != nullptr ? *foreseen : status_of(source, name);
    const bool is_own = status.has_value();
    if (!is_own && source >= 0 && errno != ENOENT) return fail_errno("inspect {}", quote(name));
    for (auto layer = place.layers.begin(); !status && layer != place.layers.end(); ++layer) {
      status = status_of(source = layer->get(), name);
    }

    Noted noted{.name = name};
    Result<> written = Failure(Error{Errc::file_not_found});
    if (status) {
      note(noted, *status);
      if (S_ISDIR(status->st_mode)) {
        written = write_folder(place, is_own, before, noted, target, depth);
      } else if (is_absence(status->st_mode)) {
        written = TRY(hides_something(place, name, before)) ? white_out(target, name) : Result<>{};
      } else if (is_unchanged(before, noted)) {
        noted = before;
        written = {};
      } else if (S_ISREG(status->st_mode)) {
        written = write_file(source, noted, target);
      } else {
        const int dir = TRY(target.get());
        written = copy_or_link(*status, dir, name,
                               [&] { return copy_special(source, name, *status, dir); });
      }
    }
    if (written && is_own) folder.entries.push_back(std::move(noted));
    if (written || written.error().code != Errc::file_not_found) return written;
    return is_absence(before.mode) ? Result<>{} : white_out(target, name);
  }

  // A whiteout that hides nothing can show in its folder's listing.
  Result<bool> hides_something(const Place& place, const std::string& name,
                               const Noted& before) const {
    if (place.is_whole) return status_of(place.image.get(), name).has_value();
    if (before.mode != 0) return !is_absence(before.mode);
    if (!is_overlay() || !place.path_beneath) return false;
    const auto has_it = [&](const UniqueFd& layer) {
      return status_of(layer.get(), name).has_value();
    };
    if (std::ranges::any_of(TRY(open_beneath(*place.path_beneath)), has_it)) return true;
    UniqueFd in_image = enter(volume_.image, ".").value_or(UniqueFd());
    for (const std::string& part : *place.path_beneath) {
      in_image = enter(in_image.get(), part).value_or(UniqueFd());
    }
    return has_it(in_image);
  }

  void note(Noted& noted, const struct stat& status) const {
    noted.mode = status.st_mode;
    noted.inode = status.st_ino;
    noted.changed_ns = tree::nanoseconds(status.st_ctim);
    noted.is_settled = tree::settles_at(status) <= began_;
  }

  static bool is_unchanged(const Noted& before, const Noted& now) {
    return before.is_settled && before.mode == now.mode && before.inode == now.inode &&
           before.changed_ns == now.changed_ns;
  }

  static Result<> white_out(Target& target, const std::string& name) {
    TRY(check(::mknodat(TRY(target.get()), name.c_str(), S_IFCHR, 0), "hide {}", quote(name)));
    return {};
  }

  // The first copy of a file with several names gets one more, by which the others find it however
  // deep it lies.
  Result<> copy_or_link(const struct stat& status, int dir, const std::string& name,
                        const std::function<Result<>()>& copy) {
    if (status.st_nlink == 1) return copy();
    const std::string link = format("{}/{}", links_folder, status.st_ino);
    if (::linkat(dir_, link.c_str(), dir, name.c_str(), 0) == 0) return {};
    TRY(copy());
    ignore(::linkat(dir, name.c_str(), dir_, link.c_str(), 0));  // Or each name gets a copy.
    return {};
  }

  Result<> write_file(int source, Noted& noted, Target& target) {
    struct stat status{};
    const UniqueFd file = TRY(open_regular(source, noted.name, status));
    const auto horizon = settling_.horizon_for(file.get());
    TRY(check(::fstat(file.get(), &status), "inspect {}", quote(noted.name)));
    note(noted, status);
    noted.is_settled = horizon && tree::settles_at(status) <= *horizon;

    const int dir = TRY(target.get());
    TRY(copy_or_link(status, dir, noted.name, [&]() -> Result<> {
      durability_.add(TRY(copy_regular(file.get(), status, dir, noted.name)));
      return {};
    }));
    if (const auto copy = status_of(dir, noted.name)) {
      noted.copy_inode = copy->st_ino;
      noted.copy_changed_ns = tree::nanoseconds(copy->st_ctim);
    }
    return {};
  }

  Result<> write_folder(const Place& parent, bool is_own, const Noted& before, Noted& noted,
                        Target& parent_target, std::size_t depth) {
    const std::string& name = noted.name;
    Place place{is_own ? TRY(enter(parent.own.get(), name)) : UniqueFd()};
    const bool is_same = is_unchanged(before, noted);
    place.has_same_names = is_same;
    if (is_own) noted.mark = is_same ? before.mark : mark_of(place.own.get());
    if (is_overlay()) place.path_beneath = path_beneath(parent, name, noted.mark);

    // A renamed folder is written whole, so that no layer has to say where it came from.
    const bool is_new = !S_ISDIR(before.mode) || before.mark != noted.mark;
    const bool was_renamed = is_new && noted.mark.starts_with('=');
    bool hides = is_new && (!noted.mark.empty() || S_ISDIR(before.mode));
    place.is_whole = parent.is_whole || was_renamed;
    if (was_renamed && place.path_beneath) {
      place.layers = TRY(open_beneath(*place.path_beneath));
    } else if (place.is_whole && !hides) {
      place.layers = TRY(descend(parent.layers, name, hides));
    }
    if (parent.image && !hides) place.image = enter(parent.image.get(), name).value_or(UniqueFd());

    Target target(&parent_target, -1, name);
    if (!is_same) TRY(target.get());
    const std::string attribute = volume_.overlay_attributes + "opaque";
    if (hides)
      TRY(check(::fsetxattr(TRY(target.get()), attribute.c_str(), "y", 1, 0), "mark a folder"));
    TRY(write_entries(place, is_new ? nothing_ : before, noted, target, depth + 1));
    return finish_folder(is_own ? place.own.get() : place.layers.front().get(), target);
  }

  Result<> finish_folder(int source, Target& target) {
    if (!target.made) return {};
    struct stat status{};
    TRY(check(::fstat(source, &status), "inspect a folder"));
    TRY(copy_attributes(source, status, target.made.get()));
    durability_.add(std::move(target.made));
    return {};
  }

  const Volume& volume_;
  int dir_;
  Durability& durability_;
  tree::Settling settling_;
  const std::int64_t began_ = tree::file_clock();
  const Noted nothing_;
};

void add_moves(const Noted& folder, std::vector<tree::Move>& moves) {
  for (const Noted& entry : folder.entries) {
    if (entry.copy_inode != 0 && entry.is_settled) {
      moves.push_back({entry.inode, entry.changed_ns, entry.copy_inode, entry.copy_changed_ns});
    }
    add_moves(entry, moves);
  }
}

}  // namespace

Result<Noted> write_layer(const Volume& volume, const Noted& before, Extent extent, int dir,
                          const std::string& name, Durability& durability) {
  return LayerWriter(volume, dir, durability).run(before, extent, name);
}

std::vector<tree::Move> moves_in(const Noted& folder) {
  std::vector<tree::Move> moves;
  add_moves(folder, moves);
  return moves;
}

}  // namespace berth::launcher
