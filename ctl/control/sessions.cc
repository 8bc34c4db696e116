// Creates, starts, stops, flushes and destroys sessions, and changes their rules.
#include "ctl/control/sessions.h"

#include <fmt/core.h>

#include <map>

#include "ctl/control/rule_text.h"
#include "ctl/control/status.h"
#include "shm/filter/parser.h"
#include "shm/rules.h"
#include "shm/view/advice.h"
#include "shm/view/catalogue.h"
#include "shm/view/outdated.h"

namespace shmtrace::ctl {
namespace {

using shm::Session;
using shm::SessionState;
using shm::Transaction;

std::string quoted_name(const Session& session) {
  return fmt::format("session '{}'", shm::text_of(session.name));
}

// Merges a process's markers that have the same name, for `list`.
struct SameName {
  std::vector<std::string> fields;
  unsigned rings = 0;
  uint8_t level = 0;

  void add(const shm::Marker& marker) {
    const auto add_field = [&](const std::string& field) {
      if (std::find(fields.begin(), fields.end(), field) == fields.end()) fields.push_back(field);
    };
    for (const std::string& field : marker.field_names) add_field(field);
    for (const shm::WrittenField& field : marker.written) add_field(field.name);
    rings |= shm::Route{marker.entry->route.load()}.rings();
    if (marker.shape.level != 0 && shm::reaches_level(marker.shape.level, level)) level = marker.shape.level;
  }
};

// After a flush that succeeded, this is empty unless the collector knows its trace to be incomplete.
std::string collector_error(shm::SharedDirectory& directory, const Session& session) {
  return std::string(shm::text_of(directory.control().live_of(session.id).error));
}

// For a session with no collector: empty unless its last one ended with an error.
std::string collector_failure(shm::SharedDirectory& directory, const Session& session) {
  const std::string error = collector_error(directory, session);
  return error.empty() ? error : fmt::format("the collector of {} has died: {}", quoted_name(session), error);
}

void throw_if_any(const std::string& failure) {
  if (!failure.empty()) throw std::runtime_error(failure);
}

// Waits until `done()` is true, and returns false if the collector ends first. Throws TimedOut after
// `timeout_ns`, or after 10 s without a heartbeat.
template <class Done>
bool await_collector(shm::SharedDirectory& directory, const Session& session, uint64_t timeout_ns,
                     Done done) {
  shm::SessionLive& live = directory.control().live_of(session.id);
  const uint64_t begun = shm::monotonic_ns();
  uint64_t beat = live.heartbeat.load();
  for (uint64_t beat_seen = begun;;) {
    const uint32_t progress = live.flush_done.load();
    const bool alive = directory.has_collector(session.id);
    if (done()) return true;
    if (!alive) return false;
    const uint64_t now = shm::monotonic_ns();
    if (const uint64_t latest = live.heartbeat.load(); std::exchange(beat, latest) != latest) beat_seen = now;
    if (now - begun >= timeout_ns)
      throw TimedOut(fmt::format("the collector of {} did not finish in time", quoted_name(session)));
    if (now - beat_seen >= 2 * shm::kHeartbeatTimeout) {
      throw TimedOut(
          fmt::format("the collector of {}, process {}, has not moved for 10 s; continue it or kill it",
                      quoted_name(session), live.collector_pid.load()));
    }
    shm::futex_wait(live.flush_done, progress, std::min(timeout_ns - (now - begun), shm::kMillisecond));
  }
}

// Like Transaction::require(), but its error does not suggest creating a session, which would not help `stop`
// or `flush`.
Session& require_existing(Transaction& transaction, const std::string& name, const std::string& directory) {
  try {
    return transaction.require(name);
  } catch (const shm::NoSuchSession&) {
    const auto exists = [](const Session& session) { return session.state != SessionState::kAbsent; };
    if (std::ranges::any_of(transaction.tables().sessions, exists)) throw;
    throw shm::NoSuchSession(fmt::format("there is no session '{}' in {}, nor any other", name, directory));
  }
}

}  // namespace

std::string start_command(uid_t owner, const Session& session) {
  const std::string_view name = shm::text_of(session.name);
  return shm::suggested_command(owner,
                                name == shm::kDefaultSession ? "start" : fmt::format("start {}", name));
}

std::string snapshot_advice(uid_t owner, const Session& session) {
  return fmt::format("events stay in memory; '{}' writes them out",
                     shm::suggested_command(owner, "snapshot -o snapshot", shm::text_of(session.name)));
}

Sessions::Sessions(const std::string& user, shm::Warn warn, Suggest suggest)
    : directory_(shm::resolve_owner(user)), warn_(std::move(warn)), suggest_(std::move(suggest)) {}

void Sessions::create(const std::string& name, const RingRequest& ring, const Output& output) {
  const bool streams = !output.directory.empty();
  const shm::RingSettings settings = output.ring_settings(ring);
  uint64_t id = 0;
  {
    Transaction transaction(directory_);
    id = transaction.create(name, settings, SessionState::kStopped).id;
    transaction.commit();
  }
  try {
    if (streams) launch_collector(directory_, name, output);
  } catch (const std::exception&) {
    Transaction transaction(directory_);
    transaction.remove(id);
    transaction.commit();
    throw;
  }
}

Session Sessions::set_state(const std::string& name, SessionState state) {
  Transaction transaction(directory_);
  Session& session = state == SessionState::kStarted ? transaction.require(name)
                                                     : require_existing(transaction, name, directory_.path());
  session.state = state;
  const Session result = session;
  unreached_ = transaction.commit();
  return result;
}

Session Sessions::find(const std::string& name) {
  Transaction transaction(directory_);
  const Session result = transaction.require(name);
  transaction.commit();
  return result;
}

Session Sessions::find_or_default(const std::string& name) {
  Transaction transaction(directory_);
  const std::string note = shm::note_on_new_default(transaction.tables(), name);
  const Session result = transaction.require_or_default(name);
  transaction.commit();
  if (!note.empty()) warn_(note);
  return result;
}

void Sessions::require_reached(shm::Scope scope) const {
  throw_if_any(shm::describe_unreached(unreached_, scope));
}

void Sessions::start(const std::string& name) {
  const shm::Tables before = directory_.tables();
  const Session session = set_state(name, SessionState::kStarted);
  warn_of_refusals(session.id);
  require_reached(session.scope);
  const auto has_rules = [&](uint64_t id) {
    return std::ranges::count(before.rules, id, &shm::Rule::session) != 0;
  };
  if (!has_rules(session.id) && has_rules(before.default_session))
    warn_(fmt::format("{} has no rules, since 'shmtrace enable' without -s gives them to 'default'",
                      quoted_name(session)));
  const Session* known = before.find(name);
  if (name != shm::kDefaultSession || known == nullptr || known->state != SessionState::kStarted) return;
  const auto stopped = std::ranges::find(before.sessions, SessionState::kStopped, &Session::state);
  if (stopped != before.sessions.end()) {
    warn_(fmt::format("session 'default' was started already; for {}, run '{}'", quoted_name(*stopped),
                      start_command(directory_.owner(), *stopped)));
  }
}

void Sessions::stop(const std::string& name) {
  const Session session = set_state(name, SessionState::kStopped);
  const bool flushed = flush(session, UINT64_MAX);
  require_reached(session.scope);
  throw_if_any(flushed ? collector_error(directory_, session) : collector_failure(directory_, session));
}

bool Sessions::flush(const std::string& name, uint64_t timeout_ns) {
  // Avoid the writer lock if possible, since the time-out does not cover waiting for it.
  const shm::Tables tables = directory_.tables();
  const Session* known = tables.find(name);
  const auto find_locked = [&] {
    Transaction transaction(directory_);
    const Session found = require_existing(transaction, name, directory_.path());
    transaction.commit();
    return found;
  };
  const Session session = known != nullptr && directory_.has_collector(known->id) ? *known : find_locked();
  if (flush(session, timeout_ns)) {
    throw_if_any(collector_error(directory_, session));
    return true;
  }
  throw_if_any(collector_failure(directory_, session));
  warn_(fmt::format("{} has no collector, so its {}", quoted_name(session),
                    snapshot_advice(directory_.owner(), session)));
  return false;
}

FinishedChunk Sessions::rotate(const std::string& name) {
  const Session session = find(name);
  shm::SessionLive& live = directory_.control().live_of(session.id);
  if (!directory_.has_collector(session.id)) {
    throw_if_any(collector_failure(directory_, session));
    throw std::runtime_error(fmt::format("{} has no collector, so there is no trace to rotate: its {}",
                                         quoted_name(session), snapshot_advice(directory_.owner(), session)));
  }
  if ((live.traits.load() & shm::SessionLive::kTellsOptions) == 0) {
    throw std::runtime_error(fmt::format(
        "the collector of {} is of release 0.1, which cannot rotate on demand; start today's in its place",
        quoted_name(session)));
  }
  const std::string output(shm::text_of(live.output));
  if (output.size() == sizeof live.output - 1)
    throw std::runtime_error(
        "the path of the session's output is too long to be told; the most is 510 bytes");
  live.rotation_asked.store(1);
  if (!flush(session, UINT64_MAX)) {
    throw_if_any(collector_failure(directory_, session));
    throw std::runtime_error(
        fmt::format("the collector of {} ended before it could rotate", quoted_name(session)));
  }
  if (const std::string error = collector_error(directory_, session); !error.empty()) warn_(error);
  warn_of_commands(session, false);
  return {output, live.finished_chunk.load()};
}

void Sessions::warn_of_commands(const Session& session, bool has_ended) const {
  const shm::SessionLive& live = directory_.control().live_of(session.id);
  const std::string log = fmt::format("{}/shmtrace/collector.log", shm::text_of(live.output));
  if (const uint32_t count = live.commands_failed.load())
    warn_(fmt::format("the command of --on-chunk has failed for {} of the chunks, and those are kept; see {}",
                      count, log));
  if (const uint32_t count = live.commands_unfinished.load(); count != 0 && has_ended)
    warn_(fmt::format("the command of --on-chunk has yet to finish {} of the chunks, and goes on; see {}",
                      count, log));
}

bool Sessions::flush(const Session& session, uint64_t timeout_ns) {
  shm::SessionLive& live = directory_.control().live_of(session.id);
  if (!directory_.has_collector(session.id)) {
    if (live.error[0] == '\0' && live.collector_pid.load() != 0)
      warn_(fmt::format("the collector of {} has died", quoted_name(session)));
    return false;
  }
  const uint32_t ticket = live.flush_asked.fetch_add(1) + 1;
  live.ring_doorbell(true);
  const auto done = [&] { return static_cast<int32_t>(live.flush_done.load() - ticket) >= 0; };
  if (await_collector(directory_, session, timeout_ns, done)) return true;
  if (live.error[0] != '\0') return false;
  throw std::runtime_error(
      fmt::format("the collector of {} ended before it had written everything", quoted_name(session)));
}

void Sessions::destroy(const std::string& name) {
  const Session session = set_state(name, SessionState::kStopped);
  std::string failure;
  if (flush(session, UINT64_MAX)) {
    failure = collector_error(directory_, session);
    shm::SessionLive& live = directory_.control().live_of(session.id);
    live.closing.store(1);
    live.ring_doorbell(true);
    await_collector(directory_, session, UINT64_MAX, [] { return false; });
    warn_of_commands(session, true);
  }
  if (failure.empty()) failure = collector_failure(directory_, session);
  Transaction transaction(directory_);
  transaction.remove(session.id);
  unreached_ = transaction.commit();
  require_reached(session.scope);
  throw_if_any(failure);
}

void Sessions::enable(const std::string& session, const RuleRequest& request) {
  change_rules(session, request, true);
}

void Sessions::disable(const std::string& session, const RuleRequest& request) {
  change_rules(session, request, false);
}

void Sessions::change_rules(const std::string& name, const RuleRequest& request, bool enable) {
  const shm::Scope scope = scope_of(request.pid);
  request.require_selectable();
  PatternCheck check(request.patterns, request.selector()->filter, request.least_level());
  PatternCheck calls({std::string(shm::kFunctionMarker)}, {});
  const bool takes_every_call = request.takes_every_call();
  for (const auto& file : running(scope)) {
    check.observe(*file);
    if (takes_every_call) calls.observe(*file);
  }
  check.require_usable_filter();
  uint64_t id = 0;
  {
    Transaction transaction(directory_);
    const std::string note = shm::note_on_new_default(transaction.tables(), name);
    const Session session = transaction.require_or_default(name);
    id = session.id;
    const std::string replaced = warn_of_replaced_rule(directory_, transaction.tables(), id, scope, request);
    request.add_to(transaction, session.id, scope, enable);
    unreached_ = transaction.commit();
    if (!note.empty()) warn_(note);
    if (!replaced.empty()) warn_(replaced);
    for (const std::string& difference : shm::differences_from_lttng(request.filter)) warn_(difference);
    if (!check.difference_from_lttng().empty()) warn_(check.difference_from_lttng());
    require_reached(scope.tag != 0 ? scope : session.scope);
    if (enable && session.state == SessionState::kStopped)
      warn_(fmt::format("{} is stopped; run '{}' to record", quoted_name(session),
                        start_command(directory_.owner(), session)));
  }
  if (calls.all_matched())
    warn_(fmt::format("{}, so every call is recorded; disable 'function:*' to have none",
                      shm::kCallsAreNotSelected));
  const std::string where =
      request.pid != 0 ? fmt::format(" in process {}", request.pid) : " in any running process";
  for (const std::string& warning : check.unmatched(where, suggest_)) warn_(warning);
  if (enable) warn_of_refusals(id);
}

void Sessions::warn_of_refusals(uint64_t session) {
  const shm::Tables tables = directory_.tables();
  const Session* found = tables.view().find(session);
  if (found == nullptr) return;
  auto missed = running(found->scope);
  // A session that ends with its collector is the caller's own, and that collector says the same.
  for (size_t i = 0; i < missed.size() && found->ends_with_collector == 0; ++i) {
    for (const std::string& text : shm::missing_capabilities(directory_, session, *missed[i]))
      warn_(fmt::format("process {} {}", missed[i]->visible_pid(), text));
  }
  std::erase_if(missed, [&](const auto& file) { return !is_refused(tables.view(), *found, *file); });
  if (missed.empty()) return;
  const std::string others = missed.size() > 1 ? fmt::format(" and {} more", missed.size() - 1) : "";
  warn_(
      fmt::format("{} misses process {}{}: the limit is 8 sessions for one process; destroy another session",
                  quoted_name(*found), missed[0]->visible_pid(), others));
}

std::vector<std::unique_ptr<shm::SegmentFile>> Sessions::running(shm::Scope scope) {
  auto files = shm::open_segments(directory_.fd(), false, [](const std::string&) {});
  std::erase_if(files, [&](const auto& file) {
    return !file->alive_when_opened() || !shm::in_scope(scope, file->process());
  });
  return files;
}

std::vector<MarkerRow> Sessions::list(int32_t pid) {
  const shm::Scope scope = scope_of(pid);
  repair();
  std::vector<MarkerRow> rows;
  for (const auto& file : shm::open_segments(directory_.fd(), false, warn_)) {
    const shm::ProcessInfo& process = file->process();
    if (!file->alive_when_opened() || (pid != 0 && process.identity.tag() != scope.tag)) continue;
    std::map<std::string, SameName> by_name;
    for (const shm::Marker& marker : shm::Catalogue(file->segment()).markers())
      by_name[marker.name].add(marker);
    const int32_t seen_pid = file->visible_pid();
    for (const auto& [name, marker] : by_name) {
      MarkerRow& row = rows.emplace_back(MarkerRow{
          seen_pid, std::string(shm::text_of(process.name)), name, marker.fields, {}, marker.level});
      for (unsigned ring = 0; ring < shm::kMaxRings; ++ring) {
        if ((marker.rings >> ring & 1) != 0)
          row.sessions.emplace_back(shm::text_of(file->header().rings[ring].session_name));
      }
    }
  }
  return rows;
}

}  // namespace shmtrace::ctl
