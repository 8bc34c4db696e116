// Compares a session's settings and filters with a segment's capabilities.
#include "shm/view/outdated.h"

#include <algorithm>

#include "shm/rules.h"

namespace shmtrace::shm {

std::vector<std::string> missing_capabilities(const SharedDirectory& directory, uint64_t session,
                                              const SegmentFile& file) {
  const uint32_t missing = ~file.header().capabilities & (kRecordsCpu | kExtendsFilters);
  if (missing == 0) return {};
  const Tables tables = directory.tables();
  const Session* found = tables.view().find(session);
  if (found == nullptr || file.segment().ring_of(session) == kMaxRings) return {};

  std::vector<std::string> texts;
  if ((missing & kRecordsCpu) != 0 && found->ring.with_cpu != 0)
    texts.emplace_back("has an older libshmtrace, which ignores --context cpu");
  const auto is_extended = [&](const Rule& rule) {
    return rule.session == session && rule.selector != 0 && in_scope(rule.scope, file.process()) &&
           (directory.control().selector(rule.selector).filter.uses & Filter::kExtensions) != 0;
  };
  if ((missing & kExtendsFilters) != 0 && std::ranges::any_of(tables.rules, is_extended)) {
    texts.emplace_back(
        "has an older libshmtrace, in which no event passes a filter with a bit operator, a sign before a "
        "field, "
        "$ctx.vpid or $ctx.cpu_id");
  }
  return texts;
}

}  // namespace shmtrace::shm
