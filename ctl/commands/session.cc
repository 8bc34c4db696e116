// The subcommands that create, start, stop, flush, rotate and destroy a session.
#include "collector/drain/output.h"
#include "collector/stream_options.h"
#include "ctl/commands/common.h"
#include "trace/ctf/layout.h"

namespace shmtrace::ctl {
namespace {

struct CreateArguments : CommonArguments {
  collector::StreamOptions stream;
  std::optional<base::Argument> output;
  RingArguments ring;
};

int create(const CreateArguments& arguments) {
  const collector::StreamOptions& stream = arguments.stream;
  const trace::Rotation rotation = stream.rotation();
  const std::string output = arguments.output && arguments.output->given() ? stream.absolute_output() : "";
  Sessions sessions = arguments.open();
  // With --force, the collector removes the trace, once the session is known to be sound.
  if (!output.empty() && !stream.force && sessions.directory().tables().find(arguments.session) == nullptr)
    collector::clear_output(output, false);
  sessions.create(arguments.session, arguments.ring.request(),
                  {output, rotation.size, rotation.every_ns, rotation.keep, stream.force, stream.on_chunk});
  return 0;
}

struct SessionArguments : CommonArguments {
  uint64_t timeout_ns = UINT64_MAX;
};

template <class Act>
void define_verb(Command& tool, const std::string& name, const std::string& description, Act act) {
  const auto define = [&](Command& command, SessionArguments& arguments) {
    command.positional("SESSION", arguments.session, "The session, if not 'default'.");
    command.option("-s,--session", "SESSION", arguments.session, "The same.");
    if (name == "flush")
      command.duration_option("--timeout", "T", arguments.timeout_ns, "Fail if it takes longer.");
    command.example("shmtrace " + name + " web");
  };
  add_command<SessionArguments>(tool, name, description, define, [act](const SessionArguments& arguments) {
    Sessions sessions = arguments.open();
    act(sessions, arguments);
    return 0;
  });
}

}  // namespace

void define_session_commands(Command& tool) {
  const auto define = [](Command& command, CreateArguments& arguments) {
    command.positional("SESSION", arguments.session, "Its name.").required();
    arguments.output =
        arguments.stream.define(command, "Run a collector that writes the session to this directory.");
    arguments.stream.define_on_chunk(command);
    arguments.ring.define(command, "discard with -o, else overwrite");
    command.example("shmtrace create web -o trace && shmtrace enable 'http:*' -s web && shmtrace start web");
  };
  add_command<CreateArguments>(tool, "create", "Create a session, stopped.", define, create);
  define_verb(tool, "start", "Put a session's rules in force.",
              [](Sessions& all, const SessionArguments& given) { all.start(given.session); });
  define_verb(tool, "stop", "Switch a session's markers off, and flush it.",
              [](Sessions& all, const SessionArguments& given) { all.stop(given.session); });
  define_verb(
      tool, "flush", "Wait until a session's events so far are in its trace.",
      [](Sessions& all, const SessionArguments& given) { all.flush(given.session, given.timeout_ns); });
  define_verb(tool, "rotate", "End the current chunk of a session's trace, and print its path.",
              [](Sessions& all, const SessionArguments& given) {
                const FinishedChunk chunk = all.rotate(given.session);
                write_output(trace::join_path(chunk.trace, trace::chunk_name(chunk.number)) + "\n");
              });
  define_verb(tool, "destroy", "Stop a session, end its collector and forget it.",
              [](Sessions& all, const SessionArguments& given) { all.destroy(given.session); });
}

}  // namespace shmtrace::ctl
