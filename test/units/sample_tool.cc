// A tool with one of each kind of argument, which prints what it was given.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "base/log.h"

namespace shmtrace::test {
namespace {

using base::Command;

struct Settings {
  bool json = false;
  std::string text = "unset";
  std::string mode = "wait";
  std::vector<std::string> events;
  std::vector<std::string> words;
  uint64_t size = 0;
  uint64_t duration = 0;
  uint64_t count = 4;
};

int print(const std::vector<std::string>& words) {
  for (const std::string& word : words) std::printf("<%s>", word.c_str());
  return 0;
}

void define_show(Command& show, Settings& s) {
  show.example("tool show --size 2M");
  show.flag("--json", s.json, "A flag.");
  show.option("-o,--output", "DIR", s.text, "A text.");
  show.choice("--on-full", {"discard", "wait"}, s.mode, "A choice.");
  show.size_option("--size", "SIZE", s.size, "A size.", {4096, 1 << 30});
  show.duration_option("--every", "T", s.duration, "A duration.");
  const base::Argument count = show.number_option("--count", "N", s.count, "A number.", {1, 1000});
  show.action([&s, count] {
    return print({s.json ? "json" : "plain", s.text, s.mode, std::to_string(s.size),
                  std::to_string(s.duration), std::to_string(s.count) + (count.given() ? " given" : "")});
  });
}

int end_as(const std::string& how) {
  if (how == "usage") throw std::invalid_argument("that makes no sense");
  if (how == "failure") throw std::runtime_error("the disk is full");
  return 7;
}

int log_each_level(const std::string& file) {
  if (file != "unset") base::log_to_file(file);
  base::log_info("{} 100%");
  base::log_warning("\x1b[2J");
  base::log_error("two\nlines");
  return 0;
}

void define(Command& tool, Settings& s) {
  define_show(tool.subcommand("show", "Print the options."), s);

  Command& record = tool.subcommand("record", "Print the events and the command.");
  record.option("-e,--event", "GLOB", s.events, "A list.");
  record.trailing_command("COMMAND", s.words, "A command.").required();
  record.action([&s] { return print(s.events) + print({"|"}) + print(s.words); });

  Command& enable = tool.subcommand("enable", "Print the session and the globs.");
  enable.positional("GLOB", s.words, "A list.").required();
  enable.option("-s", "SESSION", s.text, "A text.");
  enable.action([&s] { return print({s.text}) + print(s.words); });

  tool.subcommand("end", "End badly.")
      .action([&s] { return end_as(s.text); })
      .positional("HOW", s.text, "How.");
  tool.subcommand("log", "Log.")
      .action([&s] { return log_each_level(s.text); })
      .positional("FILE", s.text, "Where.");
}

}  // namespace
}  // namespace shmtrace::test

int main(int argc, char** argv) {
  shmtrace::test::Settings settings;
  return shmtrace::base::run_main("tool", "A sample.", argc, argv,
                                  [&](auto& tool) { shmtrace::test::define(tool, settings); });
}
