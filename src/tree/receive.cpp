#include "tree/receive.hpp"

#include "base/text.hpp"
#include "tree/audit.hpp"
#include "tree/bytes.hpp"

namespace berth::tree {
namespace {

constexpr std::size_t max_listed_size = 4 * kib;
constexpr std::size_t max_notes = 10;

// Allowances for what describes a tree: per entry, and as a share of the content.
constexpr std::uint64_t structure_per_entry = 512;
constexpr std::uint64_t content_per_record = kib;

Result<> note_skipped(std::string_view payload, Received& received) {
  ByteReader reader(payload);
  const auto path = reader.read_text<std::uint32_t>().substr(0, max_listed_size);
  const auto reason = reader.read_text<std::uint32_t>().substr(0, max_listed_size);
  if (!reader.finished()) return malformed_stream();
  if (++received.skipped_count <= max_listed_paths) {
    received.skipped.push_back({std::string(path), printable(reason)});
  }
  return {};
}

}  // namespace

Result<Received> receive(const Source& source, Objects& objects, const Totals& quota) {
  const std::uint64_t max_other_bytes =
      max_object_size + (quota.entries * structure_per_entry) + (quota.bytes / 32);
  const std::uint64_t max_records = (2 * quota.entries) +
                                    (std::min(quota.bytes / content_per_record, quota.entries)) +
                                    (quota.bytes / (64 * kib)) + max_listed_paths;

  RecordReader input(source);
  Received received;
  std::uint64_t chunk_bytes = 0;
  for (std::uint64_t records = 0;; ++records) {
    const auto [type, payload] = TRY(input.next());
    received.sent_bytes += payload.size();
    if (type == RecordType::chunk) chunk_bytes += payload.size();
    if (chunk_bytes > quota.bytes) return too_many_bytes(quota);
    if (records > max_records || received.sent_bytes - chunk_bytes > max_other_bytes) {
      return too_many_entries(quota);
    }
    switch (type) {
      case RecordType::chunk: TRY(objects.put(Role::chunk, payload)); break;
      case RecordType::structure: TRY(objects.put(Role::structure, payload)); break;
      case RecordType::skipped: TRY(note_skipped(payload, received)); break;
      case RecordType::note:
        if (received.notes.size() < max_notes) {
          received.notes.push_back(printable(payload.substr(0, max_listed_size)));
        }
        break;
      case RecordType::alive: break;
      case RecordType::end: {
        ByteReader summary(payload);
        received.tree = summary.read<Tree>();
        received.ignored_count = summary.read<std::uint64_t>();
        if (!summary.finished()) return malformed_stream();
        TRY(input.finish());
        return received;
      }
      default: return malformed_stream();
    }
  }
}

}  // namespace berth::tree
