#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "wire/frame.hpp"

// What the broker asks of a guest; docs/guest-protocol.md explains the whole.
//
// The broker sends requests and the guest answers each once, in any order. A request that is sent
// again on a new connection takes effect only once. Structs and enums may grow only at their ends.
namespace berth::wire {

inline constexpr std::uint32_t protocol_version = 1;

// A command, a file job or a tree job. The broker chooses it.
using TaskId = std::string;

struct Done {};

struct Welcome {
  std::uint32_t version = 0;
};

// The first frame of every connection.
struct Hello {
  static constexpr Type type = Type::hello;
  using Reply = Welcome;

  std::uint32_t version = protocol_version;
  std::string secret;
  std::string session;  // Stays the same while request ids keep rising.
};

enum class FileType : std::uint8_t { file, directory, symlink, other };

struct Attribute {
  std::string name;
  std::string value;
};

struct FileInfo {
  std::string name;
  FileType type = FileType::other;
  std::uint64_t size = 0;
  std::uint32_t mode = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::int64_t modified_ms = 0;
  std::string target;

  // Only for a job that `is_login`.
  std::string path;
  std::string owner;
  std::string group;
  std::optional<FileType> target_type;
  std::vector<Attribute> attributes;
};

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

// What a restore found.
enum class FolderState : std::uint8_t {
  empty,
  tracked,
  untracked,
  in_doubt,  // The machine's kernel has restarted. The job's last byte of output is the verdict.
};

struct Started {
  std::int32_t pid = 0;
  FileInfo file;                   // The file that a job is about to read.
  std::optional<ByteRange> range;  // The part it will send; unknown for files such as /proc's.
  FolderState folder = FolderState::empty;
};

struct TerminalSize {
  std::uint16_t rows = 24;
  std::uint16_t cols = 80;
};

inline constexpr int prelude_fd = 9;  // The highest that every shell can close.

struct StartCommand {
  static constexpr Type type = Type::start_command;
  using Reply = Started;

  TaskId id;
  std::vector<std::string> argv;
  std::optional<std::string> script;  // With neither this nor `argv`, a shell starts.
  std::vector<std::string> env;       // "NAME=value"; of two with one name, the later counts.
  std::string cwd;
  bool make_cwd = false;
  std::string user;  // Empty for the guest's own.
  bool open_input = false;
  std::optional<TerminalSize> terminal;
  std::uint64_t timeout_ms = 0;  // 0 for none.

  // An awaited command waits for its reader rather than lose output, and is forgotten once
  // released. Any other overwrites its oldest output, and is remembered after it ends.
  bool awaited = false;

  std::string fingerprint;  // A second start with this id must have the same.

  bool is_login = false;  // HOME is the user's own, and `cwd` may start from it, or with "~".
  std::string label;      // What listings show in place of the command.
  std::string memo;       // Kept for Inspect.
  std::string prelude;    // If given, the command can read it from the descriptor `prelude_fd`.
};

enum class FileAction : std::uint8_t {
  read,    // Output: the bytes.
  pack,    // Output: a tar.
  write,   // Input: the bytes. The output of this and of all below is an encoded Listing.
  unpack,  // Input: a tar.
  stat,
  list,
  make_directory,
  move,
  change_mode,
  remove,
  walk,
  watch,  // Output: encoded FileEvents, for as long as it is read.
  glob,   // The output of this and of all below is an encoded Found.
  grep,
  read_lines,
  edit,
};

inline constexpr std::uint32_t max_walked_entries = 100'000;
inline constexpr int max_search_seconds = 30;

enum class FileChange : std::uint8_t { created, written, removed, renamed, mode_changed };

struct FileEvent {
  FileChange change = FileChange::created;
  std::string name;  // From the folder that is watched.
  std::optional<FileInfo> entry;
};

struct Line {
  std::string path;          // From where the search began.
  std::uint64_t number = 0;  // 0 for the whole file.
  std::string text;
  bool is_cut = false;
  bool is_context = false;
};

struct Found {
  std::vector<Line> lines;
  bool more = false;
  std::uint64_t count = 0;     // read_lines: the file's lines. edit: the replacements.
  std::uint64_t searched = 0;  // Files, whether or not they match.
  std::uint64_t ignored = 0;   // Files and folders.
};

struct Search {
  std::string pattern;  // grep
  std::string glob;
  bool ignores_case = false;
  bool with_ignored = false;  // Also what .gitignore files name.
  bool only_paths = false;
  std::uint32_t context = 0;
};

struct Edit {
  std::string old_text;
  std::string new_text;
  bool replaces_all = false;
};

struct Listing {
  std::vector<FileInfo> entries;
  bool more = false;
};

// File jobs are always awaited.
struct StartFileJob {
  static constexpr Type type = Type::start_file_job;
  using Reply = Started;

  TaskId id;
  FileAction action = FileAction::stat;
  std::string path;
  std::string user;
  std::string destination;  // move
  std::optional<std::uint32_t> mode;
  bool recursive = false;  // remove, watch
  bool follow = false;     // stat

  // read: as in an HTTP range. `last` alone means that many bytes at the end.
  // read_lines: `first` is a line's number.
  std::optional<std::uint64_t> first;
  std::optional<std::uint64_t> last;

  std::string after;  // list: the last name of the page before.
  std::uint32_t limit = 0;

  // Paths may start from the user's home, or with "~". Where the sandbox has a root, the job has
  // its powers, and only what it makes is the user's.
  bool is_login = false;
  std::string attribute_prefix;       // Of the extended attributes that are set and reported.
  std::vector<Attribute> attributes;  // write
  std::uint32_t depth = 0;            // walk
  bool must_be_new = false;           // make_directory
  std::uint32_t max_bytes = 0;        // Of the lines in a Found.
  Search search;
  Edit edit;
};

// The streams are those of docs/storage-format.md.
enum class TreeAction : std::uint8_t {
  restore,  // Input: a tree. Takes none, and changes nothing, unless the folder is empty.
  scan,     // Output: a scan.
  update,   // Input: changes. Output: an encoded Updated.
};

struct Updated {
  std::uint64_t kept = 0;
};

// Tree jobs are always awaited, and those for one folder run one at a time.
struct StartTreeJob {
  static constexpr Type type = Type::start_tree_job;
  using Reply = Started;

  TaskId id;
  TreeAction action = TreeAction::scan;
  std::string folder;  // The name under which the guest keeps what it knows of it.
  std::string path;
  std::string user;  // Who owns what is written.
  // The digest of the tree that the broker has from this folder. A scan need not send its objects.
  std::string held;
  bool with_chunks = true;
  bool with_ignore_files = false;
  bool spares_open_files = true;  // update
};

enum class Reason : std::uint8_t { exited, signalled, timed_out, out_of_memory, cancelled, lost };

struct Outcome {
  Reason reason = Reason::exited;
  std::uint8_t exit_code = 0;
  std::uint8_t signal = 0;  // 0 if it exited by itself.
  std::uint64_t duration_ms = 0;
  std::optional<Error> error;  // Why a file job failed.
};

enum class Stream : std::uint8_t { out = 1, err = 2 };

// Consecutive bytes of one stream.
struct Run {
  Stream stream = Stream::out;
  std::uint32_t size = 0;
};

// The frame's data holds the bytes of `runs`.
struct Output {
  std::uint64_t offset = 0;  // Beyond the one asked for, if the log has moved on.
  std::vector<Run> runs;
  std::optional<Outcome> outcome;  // Once the task has ended and this reaches all that it wrote.
};

struct Read {
  static constexpr Type type = Type::read;
  using Reply = Output;

  TaskId id;
  std::uint64_t offset = 0;
  std::uint32_t wait_ms = 0;  // How long to hold the reply while there is nothing to tell.
  bool consume = false;       // The reader that the task waits for has all before `offset`.
};

// Sends the frame's data as input. Answered once the task has been handed all of it.
struct Write {
  static constexpr Type type = Type::write;
  using Reply = Done;

  TaskId id;
  bool close = false;
  std::optional<std::uint64_t> offset;  // If given, and the input is already past it, do nothing.
};

// To the command's process group.
struct Signal {
  static constexpr Type type = Type::signal;
  using Reply = Done;

  TaskId id;
  std::uint8_t number = 0;
};

struct Resize {
  static constexpr Type type = Type::resize;
  using Reply = Done;

  TaskId id;
  TerminalSize size;
};

struct CommandInfo {
  TaskId id;
  std::int32_t pid = 0;
  std::string command;
  bool terminal = false;
  std::int64_t started_ms = 0;
  std::uint64_t output_bytes = 0;
  std::optional<Outcome> outcome;
  bool has_processes = false;
  std::uint64_t sequence = 0;  // Rises with each task that the guest starts.
  std::string memo;            // Only in the reply to Inspect.
};

// Ends the task and all that it started. Answered when they are gone.
struct Kill {
  static constexpr Type type = Type::kill;
  using Reply = CommandInfo;

  TaskId id;
};

// The broker no longer awaits the task. If it has not ended, it is killed.
struct Release {
  static constexpr Type type = Type::release;
  using Reply = Done;

  TaskId id;
  bool runs_on = false;  // Instead, a command goes on as one that was never awaited.
};

struct Inspect {
  static constexpr Type type = Type::inspect;
  using Reply = CommandInfo;

  TaskId id;
};

struct CommandList {
  std::vector<CommandInfo> commands;  // Oldest first.
  bool is_busy = false;               // Some task, of any kind, may yet change files.
  std::vector<TaskId> file_jobs;      // Those that are under way.
  bool is_starting = false;           // Some task has yet to start. Such a command is not listed.
};

struct List {
  static constexpr Type type = Type::list;
  using Reply = CommandList;
};

struct Heartbeat {
  static constexpr Type type = Type::heartbeat;
  using Reply = Done;
};

// Of all that the guest has started.
struct Usage {
  std::uint64_t cpu_ms = 0;          // Also of processes that have ended.
  std::uint64_t resident_bytes = 0;  // A page that several share counts for each.
  std::uint64_t written_bytes = 0;   // To disks, less what was deleted before it got there.
};

struct Measure {
  static constexpr Type type = Type::measure;
  using Reply = Usage;
};

}  // namespace berth::wire
