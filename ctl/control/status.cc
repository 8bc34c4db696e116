// Adds up each session's rules, markers, events and losses over all segments.
#include "ctl/control/status.h"

#include <set>

#include "ctl/control/rule_text.h"
#include "shm/filter/glob.h"
#include "shm/rules.h"
#include "shm/view/catalogue.h"
#include "shm/view/census.h"

namespace shmtrace::ctl {
namespace {

SessionStatus describe(const shm::SharedDirectory& directory, const shm::RuleSet& rules,
                       const shm::Session& session) {
  const shm::SessionLive& live = directory.control().live_of(session.id);
  SessionStatus status;
  status.session = session;
  status.output = shm::text_of(live.output);
  status.error = shm::text_of(live.error);
  if (directory.has_collector(session.id)) {
    status.collector = CollectorState::kRunning;
    status.collector_pid = live.collector_pid.load();
  } else if (!status.error.empty() || live.collector_pid.load() != 0) {
    status.collector = CollectorState::kDied;
  }
  status.runs_command = (live.traits.load() & shm::SessionLive::kRunsCommand) != 0;
  status.commands_failed = live.commands_failed.load();
  status.commands_unfinished = live.commands_unfinished.load();
  status.processes_seen = live.processes.load();
  status.written = live.kept.load();
  for (size_t cause = 0; cause < shm::kLossCauses; ++cause) status.lost[cause] = live.lost[cause].load();
  for (const shm::Rule& rule : rules.rules) {
    if (rule.session != session.id) continue;
    const shm::Selector* selector =
        rule.selector != 0 ? &directory.control().selector(rule.selector) : nullptr;
    status.rules.push_back({std::string(rules.pattern(rule)), rule.enable != 0,
                            selector != nullptr && selector->filter.comparison_count != 0,
                            selector != nullptr ? std::max<uint64_t>(selector->sample, 1) : 1, rule.scope.pid,
                            0, rule.least_level, filter_text_of(directory, rule)});
  }
  return status;
}

template <class Wanted>
uint64_t count_names(const std::vector<shm::Marker>& markers, Wanted wanted) {
  std::set<std::string_view> names;
  for (const shm::Marker& marker : markers) {
    if (wanted(marker)) names.insert(marker.name);
  }
  return names.size();
}

void count_matches(const shm::Control& control, const shm::RuleSet& rules, const shm::ProcessInfo& process,
                   const std::vector<shm::Marker>& markers, SessionStatus& status) {
  auto shown = status.rules.begin();
  for (const shm::Rule& rule : rules.rules) {
    if (rule.session != status.session.id) continue;
    RuleStatus& row = *shown++;
    if (!shm::in_scope(status.session.scope, process) || !shm::in_scope(rule.scope, process)) continue;
    row.matches += count_names(markers, [&](const shm::Marker& marker) {
      return shm::glob_match(row.pattern, marker.name) &&
             shm::reaches_level(marker.shape.level, rule.least_level) &&
             (rule.selector == 0 || shm::select_fields(control.selector(rule.selector).filter, marker.shape,
                                                       marker.joined_field_names()));
    });
  }
}

uint64_t count_on(const std::vector<shm::Marker>& markers, unsigned ring) {
  return count_names(markers, [&](const shm::Marker& marker) {
    return (shm::Route{marker.entry->route.load()}.rings() >> ring & 1) != 0;
  });
}

std::vector<std::string> split_patterns(std::string_view list) {
  std::vector<std::string> patterns;
  while (!list.empty()) {
    std::string_view pattern = shm::take_until(list, ',');
    while (pattern.starts_with(' ')) pattern.remove_prefix(1);
    while (pattern.ends_with(' ')) pattern.remove_suffix(1);
    if (!pattern.empty()) patterns.emplace_back(pattern);
  }
  return patterns;
}

void count_ring(const shm::SegmentFile& file, SessionStatus& status) {
  const unsigned ring = file.segment().ring_of(status.session.id);
  if (ring == shm::kMaxRings) return;
  const shm::Census census = shm::take_census(file, ring);
  const bool has_own_rules = file.process().own_rules_session == status.session.id;
  status.processes.push_back(
      {file.visible_pid(), std::string(shm::text_of(file.process().name)), file.alive_when_opened(),
       census.fill, census.unread,
       split_patterns(has_own_rules ? file.segment().text(file.process().own_rules) : ""),
       file.header().report.ring_memory.load(), file.header().report.locked.load() != 0});
  if (file.header().rings[ring].progress.described.load() == 0) ++status.processes_seen;
  status.unread += census.unread;
  status.ring_fill = std::max(status.ring_fill, census.fill);
  for (size_t cause = 0; cause < shm::kLossCauses; ++cause) status.lost[cause] += census.lost[cause];
}

}  // namespace

bool is_refused(const shm::RuleSet& rules, const shm::Session& session, const shm::SegmentFile& file) {
  return file.header().sessions_refused.load() != 0 && file.segment().ring_of(session.id) == shm::kMaxRings &&
         shm::session_wants(rules, session, file.process());
}

DirectoryStatus read_status(const shm::SharedDirectory& directory, uint64_t only, const shm::Warn& warn) {
  const shm::Tables tables = directory.tables();
  const shm::RuleSet rules = tables.view();
  const auto files = shm::open_segments(directory.fd(), false, warn);
  std::vector<shm::Session> sessions = tables.sessions;
  const auto has_default = [&](const auto& file) {
    return file->segment().ring_of(rules.default_session) != shm::kMaxRings;
  };
  if (rules.find(rules.default_session) == nullptr && std::any_of(files.begin(), files.end(), has_default)) {
    sessions.insert(sessions.begin(), rules.implied_default());
  }

  DirectoryStatus status;
  status.untraced = directory.control().live.untraced.load();
  status.evicted = directory.control().live.evicted.load();
  for (const shm::Session& session : sessions) {
    if (session.state != shm::SessionState::kAbsent && (only == 0 || session.id == only))
      status.sessions.push_back(describe(directory, rules, session));
  }
  for (const auto& file : files) {
    for (SessionStatus& session : status.sessions) count_ring(*file, session);
    ++(file->alive_when_opened() ? status.running : status.dead);
    if (!file->alive_when_opened()) continue;
    status.refused += file->header().sessions_refused.load() != 0 ? 1 : 0;
    status.states_dropped += file->header().states_dropped.load();
    status.markers_dropped += file->header().markers_dropped.load();
    const std::vector<shm::Marker> markers = shm::Catalogue(file->segment()).markers();
    for (SessionStatus& session : status.sessions) {
      count_matches(directory.control(), rules, file->process(), markers, session);
      session.markers_on += count_on(markers, file->segment().ring_of(session.session.id));
      session.processes_missed += is_refused(rules, session.session, *file) ? 1 : 0;
    }
  }
  return status;
}

}  // namespace shmtrace::ctl
