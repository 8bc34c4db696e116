// What every tool says when its user may have meant another session or directory.
#pragma once

#include "shm/view/shared_directory.h"

namespace shmtrace::shm {

/// To be given before `session` is required. Empty unless that will create `default` beside other sessions.
std::string note_on_new_default(const Tables& tables, std::string_view session);

/// resolve_user(), which also throws if root names a user who does not own the directory.
uid_t resolve_owner(const std::string& user);

}  // namespace shmtrace::shm
