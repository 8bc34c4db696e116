// shmtrace-collector: writes one session's events to a trace directory.

#include <fmt/core.h>

#include "base/log.h"
#include "collector/chunk_command.h"
#include "collector/collector.h"
#include "collector/signals.h"
#include "collector/stream_options.h"
#include "shm/view/advice.h"
#include "shm/view/transaction.h"

namespace shmtrace::collector {
namespace {

struct Arguments {
  std::string session{shm::kDefaultSession};
  std::string user;
  StreamOptions stream;
  bool daemon = false;
};

// The parent exits once the collector is ready. Whoever started it waits for that, and reads any error from
// standard error. One that runs a command stays in its working directory, where `save` also finds that.
void become_daemon(Collector& collector, const std::string& log, bool runs_command) {
  base::log_to_file(log);
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error(fmt::format("cannot fork: {}", strerror(errno)));
  if (child != 0) _exit(0);
  collector.note_own_pid();
  setsid();
  if (!runs_command && chdir("/") != 0) base::log_warning("cannot leave the working directory");
  const shm::Fd nowhere = shm::open_at(AT_FDCWD, "/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), stream);
}

void drop_inherited_descriptors() {
  for (const std::string& name :
       shm::list_directory(shm::open_at(AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY).get())) {
    if (const auto fd = static_cast<int>(shm::leading_number(name)); fd > STDERR_FILENO) close(fd);
  }
  // Fill descriptors 0 to 2 if they are closed. Otherwise our own files would get them, and become_daemon()
  // would replace those.
  for (int fd = 0; fd >= 0 && fd <= STDERR_FILENO;) {
    fd = open("/dev/null", O_RDWR);
    if (fd > STDERR_FILENO) close(fd);
  }
}

int collect(const Arguments& arguments) {
  if (arguments.daemon) drop_inherited_descriptors();
  shm::guard_mappings();
  Signals signals;
  shm::SharedDirectory directory(shm::resolve_owner(arguments.user));
  CollectorOptions options{arguments.stream.absolute_output(), arguments.stream.rotation(), true, false,
                           base::log_warning};
  std::optional<Collector> collector;
  {
    shm::Transaction transaction(directory);
    const std::string note = shm::note_on_new_default(transaction.tables(), arguments.session);
    const shm::Session& session = transaction.require_or_default(arguments.session);
    if (arguments.stream.force && !directory.has_collector(session.id)) trace::remove_trace(options.output);
    try {
      collector.emplace(directory, session, options);
    } catch (const trace::CannotResume& error) {
      throw std::runtime_error(fmt::format("{}, or replace it with --force", error.what()));
    }
    transaction.commit();
    if (!note.empty()) base::log_warning(note);
  }
  std::optional<ChunkCommand> on_chunk;
  if (options.rotation.holds)
    on_chunk.emplace(arguments.stream.on_chunk, options.output, options.rotation.keep);
  if (arguments.daemon) {
    const std::string log = fmt::format("{}/shmtrace/collector.log", options.output);
    become_daemon(*collector, log, on_chunk.has_value());
    if (on_chunk) on_chunk->log_to(log);
  }
  shm::SessionLive& live = directory.control().live_of(collector->session());
  const Signals::Waking waking(live);
  while (!Signals::stop_asked() && collector->step()) {
    if (on_chunk) on_chunk->poll(collector->chunk_number(), live);
  }
  collector->finish();
  const std::string shortfall = collector->shortfall();
  if (!shortfall.empty()) base::log_error(shortfall);
  base::log_info(summarise(collector->tally(), collector->close_trace(), options.output));
  if (on_chunk) {
    on_chunk->poll(collector->chunk_number(), live);
    if (live.closing.load() != 0) on_chunk->wait_briefly(live);
    collector.reset();
    signals.restore();  // A further signal ends the wait. The chunks stay held.
    signal(SIGCHLD, SIG_DFL);
    on_chunk->finish();
  }
  return shortfall.empty() ? 0 : 1;
}

}  // namespace
}  // namespace shmtrace::collector

int main(int argc, char** argv) {
  namespace base = shmtrace::base;
  using namespace shmtrace::collector;
  Arguments arguments;
  return base::run_main(
      "shmtrace-collector",
      "Write a session's events to a trace directory, until a signal or 'shmtrace destroy'.\n"
      "Started again on the same directory, it goes on where it stopped.",
      argc, argv, [&](base::Command& command) {
        arguments.stream.define(command, "The trace directory.").required();
        arguments.stream.define_on_chunk(command);
        command.option("-s,--session", "SESSION", arguments.session,
                       "The session. 'default' is created if need be.");
        command.option("--user", "NAME", arguments.user, "As root: trace this user's processes.");
        command.flag("--daemon", arguments.daemon,
                     "Go into the background once ready, and log to DIR/shmtrace/collector.log.");
        command.example("shmtrace-collector -o trace --rotate-size 100M --keep 10");
        command.action([&] { return collect(arguments); });
      });
}
