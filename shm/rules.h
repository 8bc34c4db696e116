// Turns rules into flags. A process and a tool both run this, perhaps at once, and come to the same result:
// the tool publishes its rules and then looks at the markers; the process publishes its markers and then
// looks at the rules, again if they changed meanwhile. So at least one of them sees the other's work.
#pragma once

#include <optional>

#include "shm/control.h"
#include "shm/segment.h"

namespace shmtrace::shm {

/// A marker's entry, taken apart.
struct MarkerText {
  std::string_view name;
  std::string_view format;
  std::string_view field_names;  ///< Each ended by a NUL.

  explicit MarkerText(std::string_view text)
      : name(take_until(text, '\0')), format(take_until(text, '\0')), field_names(text) {}
};

/// These lack the fields of the marker that they go with, so a filter does not judge them.
constexpr bool follows_another(MarkerKind kind) {
  return kind == MarkerKind::kEnd || kind == MarkerKind::kQuery || kind == MarkerKind::kStateClear;
}

bool in_scope(const Scope& scope, const ProcessInfo& process);

/// Whether the session should have a ring in this process: it is started, and something in it enables a
/// marker there.
bool session_wants(const RuleSet& rules, const Session& session, const ProcessInfo& process);

/// Ties a selector to a marker. Empty if the marker lacks one of the filter's fields, or cannot compare it.
std::optional<Selection> select_fields(const Filter& filter, const MarkerShape& shape,
                                       std::string_view field_names);

/// Gives a ring to each session that wants one, and sets the flags of the markers from catalogue offset
/// `from` on. If the rules are not all in view, it changes nothing, and says so in the segment's report.
void apply_rules(const Control& control, const Segment& segment, uint32_t from = kCatalogueStart,
                 const ControlView& view = {});

}  // namespace shmtrace::shm
