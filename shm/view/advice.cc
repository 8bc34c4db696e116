// Words the advice on sessions and users, and quotes suggested commands.
#include "shm/view/advice.h"

#include <fmt/core.h>

namespace shmtrace::shm {

std::string note_on_new_default(const Tables& tables, std::string_view session) {
  if (session != kDefaultSession || tables.find(session) != nullptr) return {};
  std::string others;
  for (const Session& other : tables.sessions) {
    // The sessions of `record` and `top` are not for other commands to change.
    if (other.state != SessionState::kAbsent && other.ends_with_collector == 0 && others.size() < 200)
      others += fmt::format(" {}", text_of(other.name));
  }
  return others.empty()
             ? others
             : fmt::format("created session 'default', as no other was named; -s chooses one of:{}", others);
}

uid_t resolve_owner(const std::string& user) {
  const uid_t owner = resolve_user(user);
  if (owner == geteuid()) return owner;
  const std::string path = directory_of(owner);
  if (open_directory(path.c_str(), owner).refusal != Refusal::kWrongOwner) return owner;
  throw std::runtime_error(fmt::format(
      "cannot use {}: its owner is not user {}, whom --user names; {}, or set SHMTRACE_DIR to a directory of "
      "that user's",
      path, owner, environment_variable("SHMTRACE_DIR").empty() ? "remove it" : "unset SHMTRACE_DIR"));
}

std::string suggested_command(uid_t owner, std::string_view arguments) {
  return owner == geteuid() ? fmt::format("shmtrace {}", arguments)
                            : fmt::format("shmtrace {} --user {}", arguments, owner);
}

std::string suggested_command(uid_t owner, std::string_view arguments, std::string_view session) {
  if (session == kDefaultSession) return suggested_command(owner, arguments);
  return suggested_command(owner, fmt::format("{} -s {}", arguments, shell_word(session)));
}

}  // namespace shmtrace::shm
