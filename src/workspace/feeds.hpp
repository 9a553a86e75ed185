#pragma once

#include "tree/records.hpp"
#include "workspace/manage.hpp"

// What an application supplies to a sandbox: its messages, and their attachments. To add to one,
// its workspace must have been created.
namespace berth::workspace {

struct Message {
  std::string role;
  std::string text;
};

// Drops the oldest messages that no longer fit. Returns the message's number and its file's name.
Result<std::pair<std::int64_t, std::string>> append_message(Repository& repository, const Key& key,
                                                            const Message& message,
                                                            const Idempotency& idempotency);

// Replaces one of the same name. `announced_size` is 0 if the sender gave none.
Result<tree::Entry> put_attachment(Repository& repository, const Key& key, const std::string& name,
                                   const tree::Source& content, std::uint64_t announced_size);
Result<> remove_attachment(Repository& repository, const Key& key, const std::string& name);

}  // namespace berth::workspace
