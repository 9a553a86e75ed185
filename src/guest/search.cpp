#include "guest/search.hpp"

#include <sys/vfs.h>

#include <algorithm>
#include <deque>

#include "base/files.hpp"
#include "base/text.hpp"
#include "guest/file_reading.hpp"
#include "guest/patterns.hpp"
#include "guest/text_files.hpp"
#include "tree/ignore.hpp"

namespace berth::guest {
namespace {

constexpr std::size_t longest_match = 400;
constexpr std::size_t deepest = 256;

// As /proc and /sys are, whose files never end or have effects when they are read.
bool is_made_up(int folder) {
  struct statfs file_system{};
  return ::fstatfs(folder, &file_system) == 0 && file_system.f_blocks == 0;
}

class Searcher {
 public:
  explicit Searcher(const wire::StartFileJob& job) : job_(job) {}

  Result<wire::Found> run() {
    const wire::Search& search = job_.search;
    is_glob_negated_ = search.glob.starts_with('!');
    if (!search.glob.empty())
      glob_ = TRY(Pattern::from_glob(search.glob.substr(is_glob_negated_ ? 1 : 0)));
    if (job_.action == wire::FileAction::grep)
      pattern_ = TRY(Pattern::compile(search.pattern, search.ignores_case));
    const wire::FileInfo start = TRY(describe(AT_FDCWD, job_.path, true));
    if (pattern_ && start.type != wire::FileType::directory) {
      FileContent content;
      TRY(search_in("", TRY(load_text(content, job_.path))));
    } else {
      const auto folder = TRY(open_directory(AT_FDCWD, job_.path));
      read_outer_rules(read_link(AT_FDCWD, path_of(folder.get())).value_or("/"));
      TRY(visit_folder(folder.get(), ""));
    }
    return std::move(found_);
  }

 private:
  struct Rules {
    std::size_t depth;  // How many of `names_` lead to their folder.
    tree::IgnoreRules rules;
  };

  void read_rules(const std::string& folder) {
    if (job_.search.with_ignored) return;
    if (const auto text = read_file(AT_FDCWD, folder + "/.gitignore"))
      rules_.push_back({names_.size(), tree::IgnoreRules(*text)});
  }

  // Those of the repository that the search begins in.
  void read_outer_rules(std::string folder) {
    std::deque<std::string> way_down;
    while (!exists(AT_FDCWD, folder + "/.git")) {
      if (folder == "/" || way_down.size() == deepest) return;
      auto [parent, name] = split_path(folder);
      way_down.push_front(std::move(name));
      folder = std::move(parent);
    }
    for (const std::string& name : way_down) {
      read_rules(folder);
      names_.push_back(name);
      folder += "/" + name;
    }
  }

  [[nodiscard]] bool is_ignored(bool is_folder) const {
    bool is_ignored = false;
    for (const auto& [depth, rules] : rules_) {
      const auto verdict = rules.judge(std::span(names_).subspan(depth), is_folder);
      if (verdict != tree::IgnoreRules::Verdict::silent)
        is_ignored = verdict == tree::IgnoreRules::Verdict::ignore;
    }
    return is_ignored;
  }

  // `prefix` is empty, or ends in a slash.
  Result<> visit_folder(int folder, const std::string& prefix) {
    const auto outer_rules = std::ssize(rules_);
    read_rules(format("{}/{}", job_.path, prefix));
    for (const std::string& name : sorted_names(folder).value_or(std::vector<std::string>{})) {
      if (found_.more) break;
      if (name == ".git") continue;
      names_.push_back(name);
      TRY(visit(folder, prefix + name));
      names_.pop_back();
    }
    rules_.erase(rules_.begin() + outer_rules, rules_.end());
    return {};
  }

  Result<> visit(int parent, const std::string& path) {
    struct stat status{};
    if (::fstatat(parent, names_.back().c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
    if (is_ignored(S_ISDIR(status.st_mode))) {
      ++found_.ignored;
      return {};
    }
    if (S_ISDIR(status.st_mode)) {
      const auto folder = open_at(parent, names_.back(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
      if (!folder || names_.size() > deepest || is_made_up(folder->get())) return {};
      return visit_folder(folder->get(), path + "/");
    }
    if (!pattern_) ++found_.searched;
    if (glob_ && TRY(glob_->find(path)).has_value() == is_glob_negated_) return {};
    if (!pattern_) add({.path = path});
    if (!pattern_ || !S_ISREG(status.st_mode)) return {};
    FileContent content;
    const auto text = content.load(format("{}/{}", job_.path, path));
    return text ? search_in(path, *text) : Result<>{};
  }

  Result<> search_in(const std::string& path, std::string_view text) {
    if (looks_binary(text)) return {};
    ++found_.searched;
    const auto add_line = [&](wire::Line line, bool is_context) {
      line.path = path;
      line.is_context = is_context;
      add(std::move(line));
    };
    std::deque<std::string_view> earlier;
    std::uint32_t context_due = 0;
    for (std::uint64_t number = 1; !text.empty() && !found_.more; ++number) {
      const std::string_view line = take_line(text);
      const std::optional<std::size_t> match = TRY(pattern_->find(line));
      if (match && job_.search.only_paths) {
        add({.path = path});
        break;
      }
      if (match) {
        for (; !earlier.empty(); earlier.pop_front())
          add_line(excerpt(number - earlier.size(), earlier.front(), longest_match), true);
        add_line(excerpt(number, line, longest_match, *match), false);
        context_due = job_.search.context;
      } else if (context_due > 0) {
        --context_due;
        add_line(excerpt(number, line, longest_match), true);
      } else if (job_.search.context > 0) {
        if (earlier.size() == job_.search.context) earlier.pop_front();
        earlier.push_back(line);
      }
    }
    return {};
  }

  void add(wire::Line line) {
    bytes_ += line.path.size() + line.text.size() + 1;
    found_.more = found_.lines.size() == job_.limit || bytes_ > job_.max_bytes;
    if (!found_.more) found_.lines.push_back(std::move(line));
  }

  const wire::StartFileJob& job_;
  std::optional<Pattern> glob_;
  bool is_glob_negated_ = false;
  std::optional<Pattern> pattern_;
  std::vector<std::string> names_;  // From the outermost folder that may have rules.
  std::vector<Rules> rules_;
  wire::Found found_;
  std::size_t bytes_ = 0;
};

}  // namespace

Result<wire::Found> search(const wire::StartFileJob& job) {
  return Searcher(job).run();
}

}  // namespace berth::guest
