// The command line of a tool: a facade over CLI11, which is too slow to compile more than once.
//
//   return run_main("tool", "Does things.", argc, argv, [&](Command& tool) {
//     Command& copy = tool.subcommand("copy", "Copy a trace.");
//     copy.option("-o,--output", "DIR", output, "Where to.").required();
//     copy.action([&] { return copy_to(output); });
//   });
//
// Targets must outlive run_main(). One that is not on the command line keeps its value, which is so its
// default.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace shmtrace::base {

inline constexpr const char* kVersion = "0.2.0";

/// Both ends are allowed.
struct Range {
  uint64_t min = 0;
  uint64_t max = UINT64_MAX;
};

/// Refers to a flag, an option or a positional argument. An action may keep a copy.
class Argument {
 public:
  explicit Argument(CLI::Option* option) : option_(option) {}

  Argument required();
  /// Whether it was on the command line.
  bool given() const;
  /// Like "--output".
  std::string name() const;

 private:
  CLI::Option* option_;
};

/// `names` is like "-o,--output". `value_name` is what the help calls the value, like "DIR".
class Command {
 public:
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command();

  Command& subcommand(const std::string& name, const std::string& description);
  /// Adds the subcommand `help [SUBCOMMAND]`, and returns it.
  Command& help_subcommand();
  /// Adds a line to the end of the help.
  Command& example(const std::string& text);
  /// `advise(command, word)` may say what to use for an unknown option or argument. Later subcommands inherit
  /// it.
  using Adviser = std::string_view (*)(std::string_view command, std::string_view word);
  void advise_with(Adviser advise) { advise_ = advise; }
  /// Runs if this is the last command named. It returns the exit status.
  Command& action(std::function<int()> action);

  Argument flag(const std::string& names, bool& target, const std::string& help);
  Argument option(const std::string& names, const std::string& value_name, std::string& target,
                  const std::string& help);
  /// May be repeated, with one value each time.
  Argument option(const std::string& names, const std::string& value_name, std::vector<std::string>& target,
                  const std::string& help);
  /// In bytes.
  Argument size_option(const std::string& names, const std::string& value_name, uint64_t& target,
                       const std::string& help, Range range = {});
  /// In nanoseconds.
  Argument duration_option(const std::string& names, const std::string& value_name, uint64_t& target,
                           const std::string& help, Range range = {});
  Argument number_option(const std::string& names, const std::string& value_name, uint64_t& target,
                         const std::string& help, Range range = {});
  Argument choice(const std::string& names, const std::vector<std::string>& choices, std::string& target,
                  const std::string& help);

  Argument positional(const std::string& name, std::string& target, const std::string& help);
  Argument positional(const std::string& name, std::vector<std::string>& target, const std::string& help);
  /// Takes, untouched, everything after `--` or from the first positional argument on.
  Argument trailing_command(const std::string& name, std::vector<std::string>& target,
                            const std::string& help);

 private:
  friend int run_main(const std::string& name, const std::string& description, int argc,
                      const char* const* argv, const std::function<void(Command&)>& define);
  using Assign = std::function<void(const std::string&)>;
  struct Binding;

  Command(CLI::App* app, std::string path);
  Argument add_single(const std::string& names, const std::string& value_name, const std::string& help,
                      Assign assign);
  CLI::Option* add_list(const std::string& names, const std::string& value_name, const std::string& help,
                        std::vector<std::string>& target);
  Command* chosen_subcommand() const;
  void reject_extras() const;
  void show_help_of(const std::string& name) const;
  [[noreturn]] void fail_on_command(const std::string& name) const;
  void assign_targets() const;
  [[noreturn]] void fail(const std::string& problem) const;
  int run(int argc, const char* const* argv);

  CLI::App* app_;
  std::string path_;  ///< Like "shmtrace record".
  std::string examples_;
  Adviser advise_ = nullptr;
  std::function<int()> action_;
  std::vector<Binding> bindings_;
  std::vector<std::unique_ptr<Command>> subcommands_;
};

/// The whole of a tool's main(). Handles --help and --version, and names the log. An exception is printed as
/// `name: message`; the status is then 2 for a bad command line or std::invalid_argument, else 1.
int run_main(const std::string& name, const std::string& description, int argc, const char* const* argv,
             const std::function<void(Command&)>& define);

}  // namespace shmtrace::base
