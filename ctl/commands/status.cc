// `shmtrace status`: shows the sessions, as text or JSON.
#include "ctl/control/status.h"

#include <fmt/core.h>
#include "base/json_line.h"
#include "base/printable.h"
#include "base/units.h"
#include "base/words.h"
#include "collector/stream_options.h"
#include "ctl/commands/common.h"
#include "shm/view/census.h"

namespace shmtrace::ctl {
namespace {

using base::format_count;

const char* state_of(const SessionStatus& status) {
  return status.session.state == shm::SessionState::kStarted ? "started" : "stopped";
}

const char* name_of(CollectorState state) {
  return state == CollectorState::kRunning ? "running" : state == CollectorState::kDied ? "died" : "none";
}

std::string percent(double fraction) { return fmt::format("{}%", std::lround(100 * fraction)); }

void add_json(std::string& out, const std::string& directory, const DirectoryStatus& all,
              const SessionStatus& status) {
  const shm::RingSettings& ring = status.session.ring;
  base::JsonLine line(out);
  line.add("session", shm::text_of(status.session.name))
      .add("state", state_of(status))
      .add("directory", directory);
  line.add("on_full", shm::name_of(ring.on_full))
      .add("subbuf_size", ring.subbuf_size())
      .add("num_subbuf", ring.num_subbuf);
  if (ring.with_cpu != 0) line.add("context", "cpu");
  if (status.runs_command)
    line.add("on_chunk_failed", status.commands_failed)
        .add("on_chunk_unfinished", status.commands_unfinished);
  line.add("collector", name_of(status.collector))
      .add("collector_pid", status.collector_pid)
      .add("output", status.output)
      .add("error", status.error);
  line.add("processes_seen", status.processes_seen).add("processes_missed", status.processes_missed);
  line.add("markers_on", status.markers_on).add("ring_fill", status.ring_fill);
  line.add("events", status.written + status.unread)
      .add("written", status.written)
      .add("unread", status.unread)
      .add("lost", shm::total_lost(status.lost));
  line.open("lost_by_cause");
  for (size_t cause = 0; cause < shm::kLossCauses; ++cause) {
    if (status.lost[cause] != 0) line.add(shm::name_of(shm::LossCause(cause)), status.lost[cause]);
  }
  line.close();
  line.add_objects("rules", status.rules, [](base::JsonLine& object, const RuleStatus& rule) {
    object.add("pattern", rule.pattern)
        .add("enabled", rule.enable)
        .add("filtered", rule.filtered)
        .add("sample", rule.sample)
        .add("pid", rule.pid)
        .add("matches", rule.matches);
    if (rule.filtered && rule.filter) object.add("filter", *rule.filter);
    if (rule.least_level != 0) object.add("level", shm::name_of_level(rule.least_level));
  });
  line.add_objects("processes", status.processes, [](base::JsonLine& object, const ProcessRow& process) {
    object.add("pid", process.pid)
        .add("process", process.name)
        .add("running", process.running)
        .add("ring_fill", process.ring_fill)
        .add("unread", process.unread);
    add_texts(object, "own_rules", process.own_rules);
    if (process.ring_memory != 0) object.add("ring_memory", process.ring_memory);
  });
  line.add("processes_running", all.running).add("processes_dead", all.dead);
  line.add("processes_untraced", all.untraced).add("evicted", all.evicted).add("refused", all.refused);
  line.add("states_dropped", all.states_dropped).add("markers_dropped", all.markers_dropped).end();
}

void add_line(std::string& out, const std::string& label, const std::string& text) {
  constexpr size_t kLabelWidth = 13;
  out += label + std::string(kLabelWidth - label.size(), ' ') + text + "\n";
}

void add_directory(std::string& out, const std::string& directory, const DirectoryStatus& all) {
  add_line(out, "directory", base::escape_text(directory));
  add_line(out, "processes", format_count(all.running) + " running, " + format_count(all.dead) + " dead");
  const auto note = [&](uint64_t count, const char* text) {
    if (count != 0) add_line(out, "", format_count(count) + text);
  };
  note(all.untraced,
       " ran untraced: they could not create a segment (no access, no space, a ulimit, or a fork inside an "
       "event)");
  note(all.refused, " have 8 sessions already, and miss the others");
  note(all.evicted, " dead ones were removed unread, to stay within the budget");
  note(all.states_dropped, " state records did not fit their table");
  note(all.markers_dropped, " markers did not fit their catalogue, and stay off");
  if (all.sessions.empty())
    add_line(out, "sessions", "none, so nothing is traced; see 'shmtrace record' and 'shmtrace enable'");
}

std::string collector_text(uid_t owner, const SessionStatus& status) {
  const std::string output = base::escape_text(status.output);
  if (status.collector == CollectorState::kRunning)
    return fmt::format("process {}, writing to {}", status.collector_pid, output);
  if (status.collector == CollectorState::kNone) return "none, so " + snapshot_advice(owner, status.session);
  return "died while writing to " + output +
         (status.error.empty() ? "" : ": " + base::escape_text(status.error));
}

std::string fixed_memory_text(const ProcessRow& process) {
  if (process.ring_memory == 0) return {};
  return fmt::format(", {} for all its rings{}", base::format_size(process.ring_memory),
                     process.is_locked ? " under 'ulimit -l'" : "");
}

void add_session(std::string& out, uid_t owner, const SessionStatus& status) {
  constexpr size_t kMaxProcesses = 10;
  const shm::RingSettings& ring = status.session.ring;
  const bool started = status.session.state == shm::SessionState::kStarted;
  add_line(out += '\n', "session",
           base::escape_text(shm::text_of(status.session.name)) + ", " + state_of(status) +
               (started ? ""
                        : ": it records nothing until '" +
                              base::escape_text(start_command(owner, status.session)) + "'"));
  add_line(out, "  ring",
           format_count(ring.num_subbuf) + " x " + base::format_size(ring.subbuf_size()) + ", " +
               shm::name_of(ring.on_full) + " when full; the fullest is at " + percent(status.ring_fill));
  if (ring.with_cpu != 0) add_line(out, "  context", "cpu");
  add_line(out, "  collector", collector_text(owner, status));
  if (status.runs_command) {
    add_line(out, "  on-chunk",
             fmt::format("{} unfinished, {} failed and kept",
                         count_of(status.commands_unfinished, "chunk", "chunks"),
                         format_count(status.commands_failed)));
  }
  add_line(out, "  events",
           format_count(status.written) + " written, " + format_count(status.unread) + " in memory, " +
               collector::describe_losses(status.lost));
  if (status.rules.empty()) add_line(out, "  rules", "none; see 'shmtrace enable'");
  for (const RuleStatus& rule : status.rules) {
    add_line(
        out, &rule == status.rules.data() ? "  rules" : "",
        (rule.enable ? "enable '" : "disable '") + base::escape_text(rule.pattern) + "'" +
            (rule.pid != 0 ? fmt::format(" in process {}", rule.pid) : "") +
            (rule.least_level != 0
                 ? std::string(", ") + shm::name_of_level(rule.least_level) + " or more severe"
                 : "") +
            (rule.filtered ? ", filtered" : "") +
            (rule.sample > 1 ? ", sampled 1 in " + format_count(rule.sample) : "") + ": matches " +
            (rule.matches == 0 ? "nothing that is running" : count_of(rule.matches, "marker", "markers")));
    if (rule.filtered)
      add_line(out, "", "  filter: " + base::printable(rule.filter.value_or("its text was not kept")));
  }
  add_line(out, "  markers", format_count(status.markers_on) + " on in running processes");
  add_line(out, "  processes",
           format_count(status.processes_seen) + " seen" +
               (status.processes_missed != 0
                    ? ", " + format_count(status.processes_missed) + " missed for want of a free ring"
                    : ""));
  for (const ProcessRow& process :
       std::span(status.processes).last(std::min(status.processes.size(), kMaxProcesses))) {
    add_line(out, "",
             fmt::format("{} {}{}: ring at {}, {} in memory", process.pid, base::escape_text(process.name),
                         process.running ? "" : " (dead)", percent(process.ring_fill),
                         format_count(process.unread)) +
                 fixed_memory_text(process) +
                 (process.own_rules.empty()
                      ? ""
                      : ", SHMTRACE_ENABLE=" + base::escape_text(base::join(process.own_rules, ","))));
  }
  if (status.processes.size() > kMaxProcesses)
    add_line(out, "",
             "and " + format_count(status.processes.size() - kMaxProcesses) + " older; --json has them all");
}

struct StatusArguments : CommonArguments {
  std::string only;
};

int show_status(const StatusArguments& arguments) {
  Sessions sessions = arguments.open();
  sessions.repair();
  const DirectoryStatus all = read_status(
      sessions.directory(), arguments.only.empty() ? 0 : sessions.find(arguments.only).id, log_warning);
  const std::string& directory = sessions.directory().path();
  std::string out;
  if (!arguments.json) add_directory(out, directory, all);
  for (const SessionStatus& status : all.sessions)
    arguments.json ? add_json(out, directory, all, status)
                   : add_session(out, sessions.directory().owner(), status);
  write_output(out);
  if (arguments.json && all.sessions.empty()) log_info("there are no sessions in " + directory);
  sessions.require_reached();
  return 0;
}

}  // namespace

void define_status(Command& tool) {
  const auto define = [](Command& command, StatusArguments& arguments) {
    command.positional("SESSION", arguments.only, "Only this session.");
    command.option("-s,--session", "SESSION", arguments.only, "The same.");
    arguments.define_json(command);
    command.example("shmtrace status");
  };
  add_command<StatusArguments>(tool, "status", "Show what is being traced, and why a trace might be empty.",
                               define, show_status);
}

}  // namespace shmtrace::ctl
