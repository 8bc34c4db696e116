#include "shm/view/advice.h"

namespace shmtrace::shm {

std::string note_on_new_default(const Tables& tables, std::string_view session) {
  if (session != kDefaultSession || tables.find(session) != nullptr) return {};
  std::string others;
  for (const Session& other : tables.sessions) {
    // Those of `record` and `top` are not for other commands to change.
    if (other.state != SessionState::kAbsent && other.ends_with_collector == 0 && others.size() < 200)
      others += " " + std::string(text_of(other.name));
  }
  return others.empty() ? others
                        : "created session 'default', as no other was named; -s chooses one of:" + others;
}

uid_t resolve_owner(const std::string& user) {
  const uid_t owner = resolve_user(user);
  if (owner == geteuid()) return owner;
  const std::string path = directory_of(owner);
  if (open_directory(path.c_str(), owner).refusal != Refusal::kWrongOwner) return owner;
  throw std::runtime_error(
      "cannot use " + path + ": its owner is not user " + std::to_string(owner) + ", whom --user names; " +
      (environment_variable("SHMTRACE_DIR").empty() ? "remove it" : "unset SHMTRACE_DIR") +
      ", or set SHMTRACE_DIR to a directory of that user's");
}

}  // namespace shmtrace::shm
