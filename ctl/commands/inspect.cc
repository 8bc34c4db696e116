// shmtrace inspect: lists segments, or shows what each thread of one did last.
#include <fmt/core.h>
#include <array>
#include <climits>

#include "base/json_line.h"
#include "base/table.h"
#include "base/units.h"
#include "collector/drain/snapshot.h"
#include "collector/runtime_warnings.h"
#include "ctl/commands/common.h"
#include "ctl/forensics/last_events.h"
#include "ctl/forensics/sources.h"
#include "ctl/print/event_printer.h"
#include "ctl/print/field_format.h"
#include "shm/view/advice.h"
#include "shm/view/census.h"

namespace shmtrace::ctl {
namespace {

using base::format_count;
using base::Table;

struct InspectArguments : CommonArguments {
  std::string target;
  std::string only_session;
  uint64_t last = 20;
};

const char* state_of(const shm::SegmentFile& file) {
  if (file.alive_when_opened()) return "running";
  const shm::ImageEnd end = file.header().end.load();
  return end == shm::ImageEnd::kExit ? "exited" : end == shm::ImageEnd::kExec ? "replaced" : "died";
}

void list_segments(const InspectArguments& arguments,
                   const std::vector<std::unique_ptr<shm::SegmentFile>>& files) {
  std::string out;
  Table table({{"PID", Table::kRight},
               {"PROCESS"},
               {"STATE"},
               {"SESSION"},
               {"EVENTS", Table::kRight},
               {"LOST", Table::kRight},
               {"MEMORY", Table::kRight},
               {"SEGMENT"}});
  for (const auto& file : files) {
    const unsigned ring = choose_ring(*file, arguments.only_session, [](const std::string&) {});
    const shm::Census census = ring != shm::kMaxRings ? shm::take_census(*file, ring) : shm::Census{};
    const std::string session(ring != shm::kMaxRings ? shm::text_of(file->header().rings[ring].session_name)
                                                     : "");
    const std::string name(shm::text_of(file->process().name));
    const int32_t pid = file->visible_pid();
    if (arguments.json) {
      base::JsonLine line(out);
      line.add("pid", pid)
          .add("process", name)
          .add("state", state_of(*file))
          .add("running", file->alive_when_opened())
          .add("session", session);
      line.add("events", census.held)
          .add("lost", shm::total_lost(census.lost))
          .add("memory_bytes", file->backed_bytes())
          .add("segment", file->name());
      line.add("cmdline", file->command_line()).end();
    } else {
      table.add_row({std::to_string(pid), name, state_of(*file), session.empty() ? "-" : session,
                     format_count(census.held), format_count(shm::total_lost(census.lost)),
                     base::format_size(file->backed_bytes()), file->name()});
    }
    if (const std::string damage = collector::describe_damage(*file, census.damaged); !damage.empty())
      log_warning(damage);
  }
  write_output(table.empty() ? out : table.text());
}

// A segment does not say where it was made, so this is the reader's, as in a recovered trace.
std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string open_span_json(const trace::Event& span, size_t depth, int64_t clock_offset_ns) {
  std::string out;
  base::JsonLine line(out);
  line.add("time", span.time)
      .add("pid", span.origin.pid)
      .add("tid", span.origin.tid)
      .add("kind", span.type->kind == shm::MarkerKind::kEntry ? "open_call" : "open_span")
      .add("name", span.type->name);
  line.open("fields");
  for (size_t i = 0; i < span.values.size(); ++i)
    append_field_json(line.key(span.type->fields[i].name), span.type->fields[i].type, span.values[i]);
  std::string wall_time;
  base::WallTime(clock_offset_ns).append(wall_time, span.time);
  line.close().add("depth", depth).add("host", host_name()).add("wall_time", wall_time).end();
  return out;
}

std::string open_span_text(const trace::Event& span, size_t depth, uint64_t now) {
  std::string out =
      std::string(2 * std::min<size_t>(depth, 24) + 2, ' ') + base::escape_text(span.type->name);
  for (size_t i = 0; i < span.values.size(); ++i) {
    append_field_text(out += fmt::format(" {}=", span.type->fields[i].name), span.type->fields[i].type,
                      span.values[i]);
  }
  return fmt::format("{}  (open for {})\n", out, base::format_duration(std::max(now, span.time) - span.time));
}

void show_thread(const InspectArguments& arguments, const ThreadHistory& thread, uint64_t now,
                 int64_t clock_offset_ns) {
  if (!arguments.json) {
    const std::string who = thread.tid == 0
                                ? "no one thread"
                                : fmt::format("thread {} {}", thread.tid, base::escape_text(thread.name));
    write_output(fmt::format("\n{}: the last {} of {}\n", who, format_count(thread.events.size()),
                             count_of(thread.held, "event", "events")));
  }
  EventPrinter printer(stdout, arguments.json);
  printer.name_hosts([](trace::Origin) { return host_name(); }, 0, clock_offset_ns);
  auto gap = thread.gaps.begin();
  for (const trace::Event& event : thread.events) {
    for (; gap != thread.gaps.end() && gap->begin < event.time; ++gap) printer.print(*gap);
    printer.print(event);
  }
  for (; gap != thread.gaps.end(); ++gap) printer.print(*gap);
  printer.flush();

  std::string out =
      arguments.json || thread.open_spans.empty() ? "" : "open spans and calls, outermost first:\n";
  if (!arguments.json && thread.forgotten_spans != 0)
    out += fmt::format("  ({} more, too deep to remember)\n", format_count(thread.forgotten_spans));
  // A stack that has overflowed is told by its two ends.
  constexpr size_t kEndShown = 60;
  for (size_t depth = 0, count = thread.open_spans.size(); depth < count; ++depth) {
    if (!arguments.json && depth == kEndShown && count > 3 * kEndShown) {
      out += fmt::format("  ... {} more; --json has them all\n", format_count(count - 2 * kEndShown));
      depth = count - kEndShown;
    }
    out += arguments.json
               ? open_span_json(thread.open_spans[depth], thread.forgotten_spans + depth, clock_offset_ns)
               : open_span_text(thread.open_spans[depth], depth, now);
  }
  write_output(out);
}

void show_segment(const InspectArguments& arguments, const shm::SegmentFile& file) {
  if (!arguments.json) {
    write_output(fmt::format("process {} {}: {}\n", file.visible_pid(), state_of(file),
                             base::escape_text(file.command_line())));
  }
  const unsigned ring = choose_ring(file, arguments.only_session, log_warning);
  if (ring == shm::kMaxRings)
    return log_info(fmt::format("{} holds no events; run the program with SHMTRACE_ENABLE='*', or run: {}",
                                file.name(),
                                shm::suggested_command(shm::resolve_user(arguments.user), "enable '*'")));
  LastEvents last(file, ring, arguments.last);
  for (const auto& [tid, thread] : last.threads())
    show_thread(arguments, thread, file.alive_when_opened() ? shm::monotonic_ns() : last.last_ns(),
                file.process().calendar_offset_ns);
  for (const std::string& warning : last.take_warnings()) log_warning(warning);
  for (const std::string& warning : collector::RuntimeWarnings().take_new(file, ring, false))
    log_warning(warning);
  if (const std::string damage = collector::describe_damage(file, last.damaged()); !damage.empty())
    log_warning(damage);
}

int inspect(const InspectArguments& arguments) {
  SegmentFinder finder(arguments.user, log_warning);
  const auto files =
      finder.find(arguments.target.empty() ? std::vector<std::string>() : std::vector{arguments.target});
  if (files.empty())
    log_info(fmt::format("there are no segments in {}",
                         arguments.target.empty() ? finder.default_directory() : arguments.target));
  if (arguments.target.empty() || names_directory(arguments.target)) {
    list_segments(arguments, files);
  } else {
    for (const auto& file : files) show_segment(arguments, *file);
  }
  // Each has been named in a warning.
  return finder.unreadable() == 0 ? 0 : 1;
}

}  // namespace

void define_inspect(Command& tool) {
  const auto define = [](Command& command, InspectArguments& arguments) {
    command.positional("TARGET", arguments.target,
                       "A pid or a segment to look into, or a copy of a shared-memory directory to list.");
    command.number_option("--last", "N", arguments.last,
                          "How many events to show for each thread. Default: 20.", {0, UINT32_MAX});
    command.option("-s,--session", "SESSION", arguments.only_session,
                   "Which ring, where a process has several.");
    arguments.define_json(command);
    command.example("shmtrace inspect 4242 --last 5");
  };
  add_command<InspectArguments>(
      tool, "inspect", "List live and dead processes' buffers, or show one's last events and open spans.",
      define, inspect);
}

}  // namespace shmtrace::ctl
