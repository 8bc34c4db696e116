// shmtrace print: shows the selected records, as text or JSON.
#include <poll.h>
#include <sys/stat.h>

#include <system_error>

#include "base/escape.h"
#include "base/terminal.h"
#include "ctl/commands/reading_arguments.h"
#include "ctl/print/event_printer.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {
namespace {

struct PrintArguments : ReadingArguments {
  bool follow = false;
};

/// Otherwise the events, or a pager, have the terminal.
bool output_is_a_file() {
  struct stat status {};
  return fstat(STDOUT_FILENO, &status) == 0 &&
         (S_ISREG(status.st_mode) || (S_ISCHR(status.st_mode) && isatty(STDOUT_FILENO) == 0));
}

/// A quiet trace would otherwise keep `print --follow | head` waiting.
void check_output_is_read() {
  pollfd output{STDOUT_FILENO, 0, 0};
  if (poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0)
    throw std::system_error(EPIPE, std::generic_category());
}

/// 0 if all are from one host.
size_t host_width(const trace::SelectedReader& reader) {
  const std::set<std::string> hosts = reader.hosts();
  size_t width = 0;
  for (const std::string& host : hosts) width = std::max(width, base::display_width(base::escape_text(host)));
  return hosts.size() > 1 ? width : 0;
}

int print(const PrintArguments& arguments) {
  // The printer borrows the reader's classes, and the reader flushes the printer.
  std::optional<trace::SelectedReader> reader;
  EventPrinter printer(stdout, arguments.json);
  trace::ReadOptions options{.clip = false, .progress = output_is_a_file()};
  if (arguments.follow) {
    options.while_following = [&] {
      printer.flush();
      check_output_is_read();
    };
  }
  reader.emplace(arguments.selection, options);
  const size_t width = host_width(*reader);
  printer.name_hosts([&](trace::Origin origin) { return reader->info_of(origin).host; }, width,
                     reader->info().clock_offset_ns);
  // Each process's notes would bury the few slow spans that were asked for.
  const bool hides_notes = arguments.selection.min_duration != 0 && arguments.selection.patterns.empty();
  while (const trace::Record* record = reader->next()) {
    if (const auto* event = std::get_if<trace::Event>(record)) {
      const bool is_hidden = reader->is_context() || (hides_notes && trace::is_note(*event->type));
      is_hidden ? printer.pass_over(*event) : printer.print(*event);
    } else {
      printer.print(std::get<trace::Gap>(*record));
    }
  }
  printer.end_calls();
  printer.flush();
  return reader->finish();
}

}  // namespace

void define_print(Command& tool) {
  const auto define = [](Command& command, PrintArguments& arguments) {
    arguments.selection.define(command);
    command.flag("-f,--follow", arguments.follow,
                 "Go on showing events for as long as the trace is written.");
    arguments.define_json(command);
    command.example("shmtrace print trace | less");
    command.example("shmtrace print -e 'db:*' --min-duration 10ms --from 2s --to 3s trace");
  };
  add_command<PrintArguments>(tool, "print", "Show a trace's events.", define, print);
}

}  // namespace shmtrace::ctl
