// Words the advice that several tools give, with commands that can be pasted into a shell.
#pragma once

#include "shm/view/shared_directory.h"
#include "shm/view/shell_word.h"

namespace shmtrace::shm {

inline constexpr std::string_view kCallsAreNotSelected =
    "--filter and --sample do not apply to function calls";

/// Returns a warning if requiring `session` will create `default` while other sessions exist, since the user
/// may have forgotten -s. Otherwise it is empty.
std::string note_on_new_default(const Tables& tables, std::string_view session);

/// Like resolve_user(), but also throws if root names a user who does not own the directory.
uid_t resolve_owner(const std::string& user);

/// Returns "shmtrace ARGUMENTS", with the --user that it needs to act on the directory of `owner`.
std::string suggested_command(uid_t owner, std::string_view arguments);
/// The same, and with the -s that it needs to act on `session`.
std::string suggested_command(uid_t owner, std::string_view arguments, std::string_view session);

}  // namespace shmtrace::shm
