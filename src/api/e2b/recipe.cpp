#include "api/e2b/recipe.hpp"

#include <unistd.h>

#include <algorithm>

#include "api/e2b/bodies.hpp"
#include "api/e2b/booting.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "image/context.hpp"

namespace berth::api::e2b {
namespace {

using archive::Kind;

constexpr std::size_t max_link_script_bytes = 16 * mib;

// Each RUN calls this, so that the Dockerfile has the steps' words only as JSON strings. Its
// arguments are the action, the step's number, its user and its folder, and then the action's own.
constexpr std::string_view step_script = R"sh(
set -eu
action=$1 number=$2 user=$3 folder=$4
shift 4
[ "$number" = 0 ] || echo "berth: step $number"

home_of() { eval "echo ~${1%%:*}"; }
add_user() {
  id "${1%%:*}" > /dev/null 2>&1 && return
  if ! useradd --create-home --no-log-init --shell /bin/bash "$1" 2> /dev/null; then
    free=1000
    while grep -qs ":$free:" /etc/passwd /etc/group; do free=$((free + 1)); done
    echo "$1:x:$free:$free::/home/$1:/bin/bash" >> /etc/passwd
    echo "$1:x:$free:" >> /etc/group
    mkdir -p "/home/$1"
    chown "$free:$free" "/home/$1"
  fi
  chmod 755 "$(home_of "$1")"
  mkdir -p /etc/sudoers.d
  echo "$1 ALL=(ALL:ALL) NOPASSWD: ALL" > "/etc/sudoers.d/$1"
}
owner_for() { case $1 in *:*) echo "$1" ;; *) echo "$1:$(id -g "$1")" ;; esac; }
make_folders() {
  [ -d "$1" ] || { make_folders "$(dirname "$1")" "$2" && mkdir -p "$1" && chown "$2" "$1"; }
}
# Folders that are there already, and links to folders, stay as they are.
merge() (
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    there=$2/${entry##*/}
    if [ -d "$entry" ] && [ ! -L "$entry" ] && [ -d "$there" ]; then
      merge "$entry" "$there"
    elif [ -e "$entry" ] || [ -L "$entry" ]; then
      rm -f "$there"
      mv "$entry" "$there"
    fi
  done
)

case $action in
  prepare)
    add_user user
    make_folders /home/user "$(owner_for user)"
    mkdir -p /etc/profile.d /work /workspace
    echo 'PATH=${BERTH_IMAGE_PATH:-$PATH}' > /etc/profile.d/00-berth-path.sh
    for name in work workspace; do
      chown "$(owner_for "$user")" "/$name"
      [ ! -d "$1/$name" ] || cp -a "$1/$name/." "/$name"
    done
    rm -rf "$1" ;;
  user) add_user "$user" ;;
  folder) make_folders "$folder" "$(owner_for "$user")" ;;
  check)
    id "${user%%:*}" > /dev/null 2>&1 || {
      echo "failed to run command '$1': command failed: unauthenticated: invalid username: '$user'"
      exit 1
    } ;;
  run)
    cd "${folder:-$HOME}"
    BERTH_IMAGE_PATH=$PATH exec "$(command -v bash || echo sh)" -l -c "$1" ;;
  copy)
    from=/.berth-copy to=$1 owner=$(owner_for "${2:-$user}") mode=$3 single=$4
    cd "${folder:-$(home_of "$user")}"
    case $to in '~' | '~/'*) to=$(home_of "$user")${to#'~'} ;; /*) ;; *) to=./$to ;; esac
    (cd $from && sh -e .berth-links && rm .berth-links)
    chown -hR "$owner" $from
    [ -z "$mode" ] || find $from -mindepth 1 ! -type l -exec chmod "$mode" {} +
    if [ -n "$single" ] && [ "$to" = "${to%/}" ] && [ ! -d "$to" ]; then
      make_folders "$(dirname "$to")" "$owner"
      mv -f "$from/$single" "$to"
    else
      make_folders "${to%/}/" "$owner"
      merge $from "${to%/}"
    fi
    rm -rf $from ;;
  finish)
    [ -x /bin/bash ] || { echo 'the SDKs run commands with /bin/bash; install it'; exit 1; }
    for name in work workspace; do
      [ -z "$(ls -A "/$name")" ] || { mkdir -p "$1" && mv "/$name" "$1/"; }
    done
    rm -f "$0" ;;
esac
)sh";

// The same as at each boot. It begins in /workspace, which has the context.
constexpr std::string_view verify_script = R"sh(
failed=$(mktemp)
rm -rf Dockerfile files step.sh verify.sh
for name in work workspace; do [ ! -d "$4/$name" ] || cp -a "$4/$name/." "/$name"; done
HOME=$(eval "echo ~$(id -un)")
cd "${1:-$HOME}" || exit
{ bash -l -c "$2" || echo $? > "$failed"; } &
[ -n "$3" ] || exit 0
deadline=$(($(date +%s) + 50))
while [ "$(date +%s)" -lt $deadline ]; do
  bash -l -c "$3" && [ "$(date +%s)" -lt $deadline ] && exit 0
  [ ! -s "$failed" ] || { echo "the start command exited with $(cat "$failed")"; exit 1; }
  sleep 0.2
done
echo 'the ready command did not succeed within 50 s'
exit 1
)sh";

Result<> add_file(archive::Writer& writer, const std::string& path, std::string_view content) {
  TRY(writer.add_entry(
      {.kind = Kind::file, .path = path, .mode = 0644, .size = std::ssize(content)}));
  return writer.add_content(content);
}

Result<> copy_content(archive::Reader& reader, archive::Writer& writer) {
  while (const auto piece = TRY(reader.next_piece())) TRY(writer.add_content(piece->bytes));
  return {};
}

// The folders that lead to what a source names, or to its first wildcard.
std::string lead_of(const std::string& source) {
  std::string plain;
  for (std::size_t index = 0; index < source.size(); ++index) {
    if (std::string_view("*?[{").contains(source[index]))
      return plain.contains('/') ? plain.substr(0, plain.rfind('/')) : ".";
    if (source[index] == '\\' && index + 1 < source.size()) ++index;
    plain += source[index];
  }
  return plain;
}

class Composer {
 public:
  Composer(const Recipe& recipe, archive::Writer& writer)
      : recipe_(recipe), writer_(writer), user_(recipe.user), folder_(recipe.folder) {}

  Result<> run() {
    text_ = format("# {}\nFROM {}\nUSER root\nWORKDIR /\nCOPY step.sh /.berth-step\n",
                   recipe_.image_id, recipe_.image);
    call("prepare", user_, {std::string(seed_folder)});
    for (const Step& step : recipe_.steps) {
      ++number_;
      if (const Result<> added = add(step); !added)
        return fail(added.error().code, "step {} ({}): {}", number_, printable(step.type),
                    added.error().message);
    }
    if (folder_.starts_with("/tmp/") && folder_ != "/tmp/")
      return fail(Errc::invalid_request,
                  "/tmp is empty at each boot; choose another workdir than {}", quote(folder_));
    number_ = 0;
    call("finish", user_, {std::string(seed_folder)});
    text_ += format("ENV BERTH_IMAGE_PATH=\"$PATH\"\nWORKDIR {}\nUSER {}\n",
                    TRY(quoted(folder_.empty() ? "/" : folder_, "\\\"$")), user_);
    TRY(add_file(writer_, "Dockerfile", text_));
    TRY(add_file(writer_, "step.sh", step_script));
    return add_file(
        writer_, "verify.sh",
        format("set -- {} {} {} {}{}", shell_word(folder_), shell_word(recipe_.start_command),
               shell_word(recipe_.ready_command), seed_folder, verify_script));
  }

 private:
  static Result<std::string> quoted(std::string_view text, std::string_view special) {
    std::string word = "\"";
    for (const char letter : text) {
      if (letter == '\n') return fail(Errc::unsupported, "a line break is not supported here");
      if (special.contains(letter)) word += '\\';
      word += letter;
    }
    return word + '"';
  }

  static Result<std::string> checked_user(const std::string& user) {
    for (const std::string_view name : split(user, ':'))
      TRY(validate_plain_name("a user's name", name.substr(name.starts_with('_') ? 1 : 0)));
    return user;
  }

  void call(const char* action, const std::string& user,
            const std::vector<std::string>& arguments) {
    json::Array argv{"/bin/sh", "/.berth-step", action, std::to_string(number_), user, folder_};
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    text_ += "RUN ";
    // Or a builder could take it for a here-document.
    for (const char letter : json::serialize(argv))
      text_ += letter == '<' && text_.ends_with('<') ? "\\u003c" : std::string(1, letter);
    text_ += '\n';
  }

  Result<> add(const Step& step) {
    std::vector<std::string> args = step.args;
    if (args.empty() || args[0].empty()) return fail(Errc::invalid_request, "it has no arguments");
    args.resize(std::max(args.size(), 4UZ));
    if (step.type == "RUN") {
      const std::string user = TRY(checked_user(args[1].empty() ? user_ : args[1]));
      if (user != user_ && user != "root") call("check", user, {args[0]});
      text_ += format("USER {}\n", user);
      call("run", user, {args[0]});
      text_ += "USER root\n";
    } else if (step.type == "USER") {
      user_ = TRY(checked_user(args[0]));
      call("user", user_, {});
    } else if (step.type == "WORKDIR") {
      const std::string home = user_ == "root" ? "/root" : "/home/" + user_;
      folder_ = args[0].starts_with('/')
                    ? args[0]
                    : format("{}/{}", folder_.empty() ? home : folder_, args[0]);
      call("folder", user_, {});
    } else if (step.type == "ENV") {
      for (std::size_t index = 0; index + 1 < step.args.size(); index += 2) {
        if (args[index].find_first_of(" \t\n\\\"'$=") != std::string::npos)
          return fail(Errc::invalid_request, "{} cannot be a variable's name", quote(args[index]));
        text_ += format("ENV {}={}\n", args[index], TRY(quoted(args[index + 1], "\\\"")));
      }
    } else if (step.type == "COPY") {
      if (!args[2].empty()) TRY(checked_user(args[2]));
      const std::string single = TRY(add_files(step.tar_path, args[0]));
      text_ += format("COPY files/{}/ /.berth-copy/\n", number_);
      call("copy", user_, {args[1], args[2], args[3], single});
    } else {
      return fail(Errc::unsupported, "that kind of step is not supported");
    }
    if (text_.size() <= image::max_dockerfile_bytes) return {};
    return fail(Errc::too_large, "a template's steps may make {} of Dockerfile; use a script",
                human_size(image::max_dockerfile_bytes));
  }

  // The tar has paths from the template's own folder. Returns the file's name if it is just one.
  Result<std::string> add_files(const std::string& tar_path, const std::string& source) {
    const auto file = TRY(open_at(AT_FDCWD, tar_path, O_RDONLY));
    std::string magic(2, '\0');
    const bool is_gzipped = ::pread(file.get(), magic.data(), 2, 0) == 2 && magic == "\x1F\x8B";
    const auto read_piece = [&]() -> Result<std::string> {
      std::string piece(archive::block_size, '\0');
      piece.resize(TRY(read_some(file.get(), piece)));
      return piece;
    };
    Gunzip gunzip;
    archive::Reader reader(
        [&]() -> Result<std::string> {
          while (is_gzipped) {
            if (gunzip.is_hungry()) gunzip.feed(TRY(read_piece()));
            std::string piece = TRY(gunzip.take());
            if (!piece.empty() || !gunzip.is_hungry()) return piece;
          }
          return read_piece();
        },
        archive::EndMarker::optional);

    const std::string lead = TRY(archive::clean_path(lead_of(source)));
    const std::string place = format("files/{}", number_);
    std::string single;
    std::string links;  // A context has no hard links, so a script makes them.
    const auto from_lead = [&](const std::string& path) {
      return lead != "." && is_within(path, lead)
                 ? path.substr(std::min(path.size(), lead.size() + 1))
                 : path;
    };
    while (auto entry = TRY(reader.next_entry())) {
      std::string path = from_lead(TRY(archive::clean_path(entry->path)));
      if ((path.empty() || path == ".") && entry->kind == Kind::folder) continue;
      if (path.empty()) path = single = split_path(lead).name;
      if (entry->kind == Kind::hard_link) {
        const std::string target = from_lead(TRY(archive::clean_path(entry->target)));
        links += format("mkdir -p {}; ln {} {}\n", shell_word("./" + split_path(path).parent),
                        shell_word("./" + target), shell_word("./" + path));
        if (links.size() <= max_link_script_bytes) continue;
        return fail(Errc::too_large, "its hard links may have {} of names; copy fewer at once",
                    human_size(max_link_script_bytes));
      }
      entry->path = format("{}/{}", place, path);
      TRY(limits_.admit(*entry));
      TRY(limits_.add(*entry));
      TRY(writer_.add_entry(image::neutral(std::move(*entry))));
      TRY(copy_content(reader, writer_));
    }
    TRY(add_file(writer_, place + "/.berth-links", links));
    return single;
  }

  const Recipe& recipe_;
  archive::Writer& writer_;
  image::Manifest limits_;
  std::string user_;
  std::string folder_;
  std::size_t number_ = 0;
  std::string text_;
};

}  // namespace

Environment environment_of(const Recipe& recipe) {
  const bool has_commands = !recipe.start_command.empty() || !recipe.ready_command.empty();
  return {.verify_command = has_commands ? "sh verify.sh" : ""};
}

Result<std::string> write_context(const Recipe& recipe, const std::string& tar_path) {
  const auto file = TRY(open_at(AT_FDCWD, tar_path, O_RDWR | O_CREAT | O_EXCL, 0600));
  archive::Writer writer(file.get());
  TRY(writer.start());
  TRY(Composer(recipe, writer).run());
  TRY(writer.finish());

  TRY(check(::lseek(file.get(), 0, SEEK_SET), "read the template's files again"));
  archive::Reader reader(file.get(), archive::EndMarker::required);
  archive::Writer nowhere([](std::string_view /*bytes*/) { return Result<>{}; },
                          archive::Writer::Times::whole_seconds);
  const Environment environment = environment_of(recipe);
  return TRY(image::receive_context(reader, environment, nowhere))
      .manifest.fingerprint(environment);
}

}  // namespace berth::api::e2b
