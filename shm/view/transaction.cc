// Edits a copy of the sessions and rules, publishes it, and applies it to each running process.
#include "shm/view/transaction.h"

#include <fmt/core.h>

#include <map>

#include "shm/kill_point.h"
#include "shm/rules.h"
#include "shm/view/advice.h"
#include "shm/view/ring_release.h"

namespace shmtrace::shm {
namespace {

constexpr uint64_t kLockPatience = 20 * kSecond;

void ignore(const std::string& /*warning*/) {}

template <class T>
bool same_bytes(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && (a.empty() || memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0);
}

// Clears a session's live block, except the counters that writers wait on: `default` may have writers
// already.
void reset(SessionLive& live) {
  live.abandoned.store(0);
  live.closing.store(0);
  live.flush_done.store(live.flush_asked.load());
  live.collector_pid.store(0);
  live.processes.store(0);
  live.kept.store(0);
  live.traits.store(0);
  live.commands_failed.store(0);
  live.commands_unfinished.store(0);
  for (auto& lost : live.lost) lost.store(0);
  set_text(live.output, "");
  set_text(live.error, "");
}

}  // namespace

void check_session_name(std::string_view name) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:@+";
  if (name.empty() || name.size() >= sizeof(Session::name) || name[0] == '-' ||
      name.find_first_not_of(kAllowed) != std::string_view::npos) {
    throw std::invalid_argument(
        "a session's name is 1 to 63 letters, digits and any of _-.:@+, and does not start with -");
  }
}

void check_pattern(std::string_view pattern) {
  if (pattern.empty() || pattern.size() > 4 * kMaxMarkerName) {
    throw std::invalid_argument("a pattern is a marker's name or a glob such as 'net:*', of 1 to 4096 bytes");
  }
}

// Takes the lock through a newly opened file where possible. A fork child may share the directory's
// descriptor, and would keep the lock if this process were killed.
Transaction::Transaction(SharedDirectory& directory)
    : directory_(directory),
      own_file_(directory.deleted() ? Fd() : open_at(directory.fd(), kControlName, O_RDWR)) {
  if (!lock_byte_within(lock_fd(), kWriterLockByte, kLockPatience)) {
    throw std::runtime_error(fmt::format(
        "another shmtrace command has kept {} locked for 20 s; is it stopped?", directory.path()));
  }
  before_ = tables_ = directory.tables();
  drop_ended_sessions();
}

Transaction::~Transaction() { lock_byte(lock_fd(), kWriterLockByte, LockMode::kRelease); }

Session& Transaction::create(std::string_view name, RingSettings ring, SessionState state) {
  check_session_name(name);
  if (tables_.find(name) != nullptr)
    throw SessionExists(fmt::format("session '{}' exists; destroy it, or choose another name", name));
  std::vector<Session>& sessions = tables_.sessions;
  uint32_t index = name == kDefaultSession ? 0 : 1;
  while (index != 0 && index < sessions.size() && sessions[index].state != SessionState::kAbsent) ++index;
  if (index == kMaxSessions)
    throw std::runtime_error(
        fmt::format("there are {} sessions, which is the limit; destroy some", kMaxSessions - 1));
  sessions.resize(std::max<size_t>(sessions.size(), index + 1));

  SessionLive& live = directory_.control().sessions[index];
  if (index != 0) {
    static constexpr char kZeroes[sizeof live] = {};
    write(kZeroes, sizeof live, &live);
  }
  reset(live);
  Session& session = sessions[index];
  session = {};
  session.id = index == 0 ? tables_.default_session
                          : directory_.control().session_id(++tables_.head.last_serial, index);
  session.ring = ring;
  session.state = state;
  set_text(session.name, name);
  return session;
}

Session& Transaction::require(std::string_view name) {
  if (const Session* found = tables_.find(name)) return tables_.sessions[found - tables_.sessions.data()];
  if (name == kDefaultSession) {
    for (const auto& file : open_segments(directory_.fd(), false, ignore)) {
      if (file->segment().ring_of(tables_.default_session) != kMaxRings) return require_or_default(name);
    }
  }
  std::string others;
  for (const Session& session : tables_.sessions) {
    if (session.state != SessionState::kAbsent && others.size() < 200)
      others += fmt::format(" {}", text_of(session.name));
  }
  const std::string create =
      suggested_command(directory_.owner(), fmt::format("create {}", shell_word(name)));
  throw NoSuchSession(fmt::format(
      "there is no session '{}' in {}; {}", name, directory_.path(),
      others.empty() ? fmt::format("make one with '{}'", create) : fmt::format("there are:{}", others)));
}

Session& Transaction::require_or_default(std::string_view name) {
  return name == kDefaultSession && tables_.find(name) == nullptr ? create(name, {}, SessionState::kStarted)
                                                                  : require(name);
}

void Transaction::remove(uint64_t session) {
  if (tables_.view().find(session) == nullptr) return;
  tables_.sessions[index_of_session(session)] = {};
  std::erase_if(tables_.rules, [&](const Rule& rule) { return rule.session == session; });
  if (session != tables_.default_session) return;
  tables_.head.default_serial = ++tables_.head.last_serial;
  tables_.default_session = directory_.control().session_id(tables_.head.default_serial, 0);
  reset(directory_.control().sessions[0]);
}

// Reuses an equal selector, or else takes slots round-robin, so that a freed one is not rewritten while a
// program is still evaluating it.
uint16_t Transaction::add_selector(const Selector& selector, const std::string& text) {
  std::vector<bool> used(kMaxSelectors + 1);
  for (const Tables* tables : {&before_, &tables_}) {
    for (const Rule& rule : tables->rules) used[std::min<size_t>(rule.selector, kMaxSelectors)] = true;
  }
  const size_t size = offsetof(Selector, filter) + sizeof selector.filter;
  for (uint16_t number = 1; number <= kMaxSelectors; ++number) {
    if (used[number] && memcmp(&directory_.control().selector(number), &selector, size) == 0 &&
        (text.empty() || directory_.filter_text(number) == text))
      return number;
  }
  // In turn, since a program may still be evaluating one that was just given up. Those that every process has
  // mapped come first.
  for (const uint32_t count : {kNarrowView.selectors, kMaxSelectors}) {
    for (uint32_t step = 0; step < count; ++step) {
      const auto number = static_cast<uint16_t>((tables_.head.last_selector + step) % count + 1);
      if (used[number]) continue;
      write(&selector, size, &directory_.control().selector(number));
      if (!text.empty()) write(text.c_str(), text.size() + 1, filter_text_offset(number));
      tables_.head.last_selector = number;
      return number;
    }
  }
  throw std::runtime_error(
      fmt::format("{} different filters are in use, which is the limit; disable some", kMaxSelectors));
}

void Transaction::add_rule(uint64_t session, Scope scope, std::string_view pattern, bool enable,
                           uint16_t selector, uint8_t least_level) {
  check_pattern(pattern);
  // Drop the rules that this one overrides completely, so that toggling a marker never fills the table.
  const RuleSet view = tables_.view();
  std::erase_if(tables_.rules, [&](const Rule& old) {
    return old.session == session && (scope.tag == 0 || old.scope.tag == scope.tag) &&
           (pattern == "*" || view.pattern(old) == pattern);
  });
  tables_.rules.push_back({++tables_.head.last_serial,
                           session,
                           scope,
                           static_cast<uint32_t>(tables_.text.size()),
                           static_cast<uint16_t>(pattern.size()),
                           selector,
                           static_cast<uint8_t>(enable),
                           least_level,
                           {}});
  tables_.text += pattern;
}

void Transaction::drop_ended_sessions() {
  for (const Session& session : before_.sessions) {
    if (session.ends_with_collector != 0 && !directory_.has_collector(session.id)) remove(session.id);
  }
}

// A process's rules stay for as long as a descendant that inherited them lives.
void Transaction::drop_ended_rules() {
  std::optional<std::vector<std::unique_ptr<SegmentFile>>> segments;
  const auto has_ended = [&](const Scope& scope) {
    const ProcessStatus status = process_status(scope.pid);
    if (status.identity.tag() == scope.tag && !status.zombie) return false;
    if (!segments) segments = open_segments(directory_.fd(), false, ignore);
    return std::none_of(segments->begin(), segments->end(), [&](const auto& file) {
      return file->alive_when_opened() && in_scope(scope, file->process());
    });
  };
  std::map<uint64_t, bool> ended{{0, false}};
  std::erase_if(tables_.rules, [&](const Rule& rule) {
    if (!ended.contains(rule.scope.tag)) ended[rule.scope.tag] = has_ended(rule.scope);
    return ended[rule.scope.tag];
  });
}

// Writes to the control file with pwrite, so that a full file system is an error and not a SIGBUS. `where` is
// an address in its mapping.
void Transaction::write(const void* data, size_t size, const void* where) const {
  write(data, size,
        static_cast<uint64_t>(static_cast<const char*>(where) -
                              reinterpret_cast<const char*>(&directory_.control())));
}

void Transaction::write(const void* data, size_t size, uint64_t offset) const {
  const int error =
      offset + size > file_size_limit() ? EFBIG : write_at(directory_.control_fd(), data, size, offset);
  if (error != 0)
    throw std::runtime_error(fmt::format("cannot write in {}: {}; '{}' may make room", directory_.path(),
                                         strerror(error), suggested_command(directory_.owner(), "clean")));
}

void Transaction::publish() {
  std::string text;
  for (Rule& rule : tables_.rules) {
    const std::string_view pattern = tables_.view().pattern(rule);
    rule.pattern_offset = static_cast<uint32_t>(text.size());
    text += pattern;
  }
  tables_.text = text;
  if (tables_.rules.size() > kMaxRules || text.size() > kMaxRuleText) {
    throw std::runtime_error(fmt::format(
        "the limit is {} rules with 256 KiB of patterns; use globs, or \"shmtrace disable '*'\"", kMaxRules));
  }
  while (!tables_.sessions.empty() && tables_.sessions.back().state == SessionState::kAbsent)
    tables_.sessions.pop_back();

  Control& control = directory_.control();
  const uint64_t next = control.generation.load() + 1;
  Table& table = control.tables[next & 1];
  write(tables_.sessions.data(), tables_.sessions.size() * sizeof(Session), table.sessions);
  SHMTRACE_KILL_POINT("enable.half_written");
  write(tables_.rules.data(), tables_.rules.size() * sizeof(Rule), table.rules);
  write(text.data(), text.size(), table.text);
  tables_.head.session_count = static_cast<uint32_t>(tables_.sessions.size());
  tables_.head.rule_count = static_cast<uint32_t>(tables_.rules.size());
  tables_.head.text_size = static_cast<uint32_t>(text.size());
  control.heads[next & 1] = tables_.head;
  SHMTRACE_KILL_POINT("enable.written");
  // Sequentially consistent; pairs with the loads of `generation` in apply_rules() and
  // SharedDirectory::tables().
  control.generation.store(next);
  SHMTRACE_KILL_POINT("enable.published");
}

void Transaction::apply(const SegmentFile& file) const {
  const Control& control = directory_.control();
  const uint64_t generation = control.generation.load();
  if (file.header().applied_generation.load() == generation) return;
  apply_rules(control, file.segment().header_and_catalogue());
  bool released = false;
  for (unsigned ring = 0; ring < kMaxRings; ++ring) {
    const uint64_t session = file.header().rings[ring].session.load();
    if (session == 0 || session == tables_.default_session || tables_.view().find(session) != nullptr)
      continue;
    release_ring(file.segment(), ring);
    released = true;
  }
  // A session that found no ring may have one now.
  if (released) apply_rules(control, file.segment().header_and_catalogue());
  file.header().applied_generation.store(generation);
  SHMTRACE_KILL_POINT("enable.segment_applied");
}

// A dead process's rings are left as they are, for `recover`.
std::optional<Unreached> Transaction::reach(const std::string& name) const {
  try {
    const auto file = SegmentFile::open(directory_.fd(), name, true);
    if (file == nullptr || !file->alive_when_opened()) return std::nullopt;
    if (file->process().control_epoch != directory_.control().live.epoch.load()) {
      return Unreached{file->visible_pid(), "its control file has been removed; restart the program",
                       file->process()};
    }
    apply(*file);
  } catch (const BadSegment& error) {
    const auto parsed = SegmentName::parse(name);
    if (parsed && may_be_running(directory_.fd(), *parsed)) return Unreached{parsed->pid, error.what()};
  }
  return std::nullopt;
}

std::vector<Unreached> Transaction::commit() {
  SHMTRACE_KILL_POINT("enable.locked");
  directory_.control().live.free_space.measure(directory_.fd());
  drop_ended_rules();
  if (!same_bytes(tables_.sessions, before_.sessions) || !same_bytes(tables_.rules, before_.rules) ||
      tables_.head.last_serial != before_.head.last_serial) {
    publish();
  }
  std::vector<Unreached> unreached;
  for (const std::string& name : list_segments(directory_.fd())) {
    if (auto process = reach(name)) unreached.push_back(std::move(*process));
  }
  directory_.control().live.arrivals.fetch_add(1);
  before_ = tables_;
  return unreached;
}

}  // namespace shmtrace::shm
