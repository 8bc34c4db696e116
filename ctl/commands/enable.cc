// `shmtrace enable` and `disable`: add rules to a session.
#include "ctl/commands/common.h"

namespace shmtrace::ctl {
namespace {

struct EnableArguments : CommonArguments {
  RuleRequest rule;

  void define(Command& command) {
    command.positional("GLOB", rule.patterns, "Markers' names, or globs such as 'net:*'.").required();
    define_pid(command, "Only this process, and the children that it gets from now on.");
    define_session(command);
  }
  RuleRequest request() const {
    return {rule.patterns, static_cast<int32_t>(pid), rule.filter, rule.sample, rule.level};
  }
};

}  // namespace

void define_enable_and_disable(Command& tool) {
  add_command<EnableArguments>(
      tool, "enable", "Switch markers on, in present and future processes.",
      [](Command& command, EnableArguments& arguments) {
        arguments.define(command);
        define_selector(command, arguments.rule);
        command.option("--level", "L", arguments.rule.level,
                       "Only markers at least this severe, such as warning or 4; the others go off.");
        command.example("shmtrace enable 'net:*' --pid 4242 --filter 'bytes > 1000'");
      },
      [](const EnableArguments& arguments) {
        arguments.open().enable(arguments.session, arguments.request());
        return 0;
      });
  add_command<EnableArguments>(
      tool, "disable", "Switch markers off.",
      [](Command& command, EnableArguments& arguments) {
        arguments.define(command);
        command.example("shmtrace disable net:rx");
      },
      [](const EnableArguments& arguments) {
        arguments.open().disable(arguments.session, arguments.request());
        return 0;
      });
}

}  // namespace shmtrace::ctl
