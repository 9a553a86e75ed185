#include "daemon/home.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::daemon {

Result<std::optional<ServiceUser>> find_service_user(const std::string& name) {
  if (name.empty()) return std::nullopt;
  const auto number = parse_number<uid_t>(name);
  const passwd* entry = number ? ::getpwuid(*number) : ::getpwnam(name.c_str());
  if (entry == nullptr) {
    return fail(Errc::invalid_request, "run_as names the user {}, who does not exist", quote(name));
  }
  if (entry->pw_uid == ::geteuid()) return std::nullopt;
  if (::geteuid() != 0)
    return fail(Errc::invalid_request, "run_as needs berthd to be started as root");
  return ServiceUser{entry->pw_uid, entry->pw_gid, entry->pw_name};
}

Result<UniqueFd> claim_home(const std::string& home, const std::optional<ServiceUser>& user) {
  TRY(make_directories(AT_FDCWD, home, 0700));
  auto folder = TRY(open_directory(AT_FDCWD, home));
  if (::flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail_errno("lock {}", quote(home));
    return fail(Errc::conflict,
                "another berthd is using {}; stop it (a private one with `berth daemon stop`), or "
                "set BERTH_HOME to another folder",
                quote(home));
  }
  if (user) TRY(check(::fchown(folder.get(), user->uid, user->gid), "hand over {}", quote(home)));
  return folder;
}

Result<> hand_over_all(const std::string& home, const ServiceUser& user) {
  // A folder goes last, so that the user can put nothing in it meanwhile.
  if (const auto folder = open_at(AT_FDCWD, home, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)) {
    for (const std::string& name : TRY(sorted_names(folder->get())))
      TRY(hand_over_all(format("{}/{}", home, name), user));
  }
  TRY(check(::lchown(home.c_str(), user.uid, user.gid), "hand over {}", quote(home)));
  return {};
}

Result<> become(const ServiceUser& user) {
  if (::initgroups(user.name.c_str(), user.gid) != 0 ||
      ::setresgid(user.gid, user.gid, user.gid) != 0 ||
      ::setresuid(user.uid, user.uid, user.uid) != 0) {
    return fail_errno("become the user {}", quote(user.name));
  }
  return {};
}

Result<crypto::Key> load_key(int home, const std::string& file) {
  constexpr const char* own_name = "secrets.key";
  constexpr const char* staged_name = "secrets.key.new";
  constexpr std::size_t shortest = 32;
  if (file.empty() && !exists(home, own_name)) {
    const auto staged =
        TRY(open_at(home, staged_name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600));
    TRY(write_all(staged.get(), random_hex(shortest) + "\n"));
    if (::fsync(staged.get()) != 0 || ::renameat(home, staged_name, home, own_name) != 0 ||
        ::fsync(home) != 0) {
      return fail_errno("write {}", own_name);
    }
  }
  const std::string name = file.empty() ? own_name : file;
  const std::string material(trim(TRY(read_file(home, name))));
  if (material.size() >= shortest) return crypto::Key(material);
  return fail(Errc::invalid_request,
              "the key in {} must have at least {} characters; restore it, or make one with: "
              "openssl rand -hex 32",
              quote(name), shortest);
}

Result<std::string> private_token(int home) {
  constexpr std::size_t token_bytes = 32;
  const std::string name(private_token_name);
  std::string token(trim(read_file(home, name).value_or("")));
  if (token.size() == 2 * token_bytes) return token;
  token = random_hex(token_bytes);
  TRY(remove_tree(home, name));
  TRY(write_file(home, name, token, 0600));
  return token;
}

}  // namespace berth::daemon
