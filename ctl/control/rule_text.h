// Puts a session's rules back into words.
#pragma once

#include <optional>
#include <string>

#include "ctl/control/requests.h"

namespace shmtrace::ctl {

/// A rule's filter as it was typed, or "" if it has none. Nothing if the first release added the rule.
std::optional<std::string> filter_text_of(const shm::SharedDirectory& directory, const shm::Rule& rule);

/// A warning if the request, about to be added, would keep out events that an earlier rule lets in: LTTng
/// adds rules up. Otherwise empty.
std::string warn_of_replaced_rule(const shm::SharedDirectory& directory, const shm::Tables& tables,
                                  uint64_t session, shm::Scope scope, const RuleRequest& request);

}  // namespace shmtrace::ctl
