// CLI11 splits the command line and writes the help. Values are converted here, for the sake of the messages.
#include "base/command_line.h"

#include <fmt/core.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "base/log.h"
#include "base/suggest.h"
#include "base/units.h"
#include "base/words.h"

namespace shmtrace::base {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;
constexpr std::string_view kExampleStart = "\n  ";

/// CLI11 splits "[a,b]" into a list and takes "++" as the end of a subcommand. A NUL after them, which no
/// real argument can have, stops both.
std::string shield(std::string argument) {
  if (argument.starts_with('[') || argument == "++") argument += '\0';
  return argument;
}

std::string unshield(const std::string& argument) { return argument.substr(0, argument.find('\0')); }

auto assign_quantity(uint64_t& target, Range range, uint64_t (*parse)(std::string_view),
                     std::string (*format)(uint64_t)) {
  return [&target, range, parse, format](const std::string& text) {
    const uint64_t value = parse(text);
    if (value < range.min)
      throw std::invalid_argument(fmt::format("'{}' is too small; the least is {}", text, format(range.min)));
    if (value > range.max)
      throw std::invalid_argument(fmt::format("'{}' is too large; the most is {}", text, format(range.max)));
    target = value;
  };
}

void print_row(const std::vector<std::string>& columns) {
  std::string row = join(columns, "\t");
  std::replace(row.begin(), row.end(), '\n', ' ');
  std::puts(row.c_str());
}

/// `PROGRAM --describe`, from which the man pages and the completion are made. Its rows, in columns parted by
/// tabs:
///   command   PATH  DESCRIPTION
///   option    PATH  NAMES  VALUE, or - for a flag  HELP
///   argument  PATH  NAME   USAGE                   HELP
///   example   PATH  TEXT
void describe(const CLI::App& app, const std::string& path) {
  print_row({"command", path, app.get_description()});
  for (const CLI::Option* option : app.get_options()) {
    const std::string names = option->get_name(option->get_positional(), !option->get_positional());
    const std::string help = option->get_description();
    if (option->get_positional()) {
      const std::string usage = option->get_required() ? names : fmt::format("[{}]", names);
      print_row({"argument", path, names, usage + (option->get_expected_max() > 1 ? "..." : ""), help});
    } else {
      print_row({"option", path, names, option->get_expected_max() == 0 ? "-" : option->get_type_name(),
                 help + (option->get_required() ? " Required." : "")});
    }
  }
  const std::string footer = app.get_footer();
  for (size_t end = footer.find(kExampleStart); end != std::string::npos;) {
    const size_t begin = end + kExampleStart.size();
    end = footer.find(kExampleStart, begin);
    print_row({"example", path, footer.substr(begin, end - begin)});
  }
  for (const CLI::App* subcommand : app.get_subcommands({}))
    describe(*subcommand, fmt::format("{} {}", path, subcommand->get_name()));
}

void flush_output() {
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  if (std::ferror(stdout) != 0) throw std::runtime_error("cannot write all of the output");
}

}  // namespace

struct Command::Binding {
  CLI::Option* option;
  std::function<void(const std::vector<std::string>&)> assign;
};

Argument Argument::required() {
  option_->required();
  return *this;
}

bool Argument::given() const { return option_->count() > 0; }

std::string Argument::name() const { return option_->get_name(); }

Command::Command(CLI::App* app, std::string path) : app_(app), path_(std::move(path)) {
  app_->allow_extras();
  app_->require_subcommand(0, 1);
  app_->set_help_flag("-h,--help", "Show this help.");
}

Command::~Command() = default;

Command& Command::subcommand(const std::string& name, const std::string& description) {
  CLI::App* app = app_->add_subcommand(name, description)->footer("");
  Command& made = *subcommands_.emplace_back(new Command(app, fmt::format("{} {}", path_, name)));
  made.advise_ = advise_;
  return made;
}

Command& Command::help_subcommand() {
  const auto name = std::make_shared<std::string>();
  Command& help = subcommand("help", "Show the list of commands, or the help of one.");
  help.positional("SUBCOMMAND", *name, "The command to explain.");
  return help.action([this, name] {
    show_help_of(*name);
    return 0;
  });
}

// App::help() would explain the subcommand that was chosen, which is `help`.
void Command::show_help_of(const std::string& name) const {
  const Command* found = name.empty() ? this : nullptr;
  for (const auto& subcommand : subcommands_) {
    if (subcommand->app_->get_name() == name) found = subcommand.get();
  }
  if (found == nullptr) fail_on_command(name);
  const CLI::App* app = found->app_;
  std::fputs(app->get_formatter()->make_help(app, found->path_, CLI::AppFormatMode::Normal).c_str(), stdout);
}

Command& Command::example(const std::string& text) {
  examples_.append(kExampleStart).append(text);
  app_->footer("Examples:" + examples_);
  return *this;
}

Command& Command::action(std::function<int()> action) {
  action_ = std::move(action);
  return *this;
}

Argument Command::flag(const std::string& names, bool& target, const std::string& help) {
  CLI::Option* option = app_->add_flag(names)->description(help);
  bindings_.push_back({option, [&target](const std::vector<std::string>& values) {
                         if (values.back() != "true") throw std::invalid_argument("it takes no value");
                         target = true;
                       }});
  return Argument(option);
}

Argument Command::add_single(const std::string& names, const std::string& value_name, const std::string& help,
                             Assign assign) {
  CLI::Option* option = app_->add_option(names, CLI::callback_t(), help)->type_name(value_name)->take_all();
  bindings_.push_back({option, [assign = std::move(assign)](const std::vector<std::string>& values) {
                         if (values.size() > 1) throw std::invalid_argument("it may be given only once");
                         assign(values[0]);
                       }});
  return Argument(option);
}

CLI::Option* Command::add_list(const std::string& names, const std::string& value_name,
                               const std::string& help, std::vector<std::string>& target) {
  CLI::Option* option = app_->add_option(names, CLI::callback_t(), help)->type_name(value_name)->take_all();
  option->expected(1, -1)->allow_extra_args(option->get_positional());
  bindings_.push_back({option, [&target](const std::vector<std::string>& values) { target = values; }});
  return option;
}

Argument Command::option(const std::string& names, const std::string& value_name, std::string& target,
                         const std::string& help) {
  return add_single(names, value_name, help, [&target](const std::string& text) { target = text; });
}

Argument Command::option(const std::string& names, const std::string& value_name,
                         std::vector<std::string>& target, const std::string& help) {
  return Argument(add_list(names, value_name, help, target));
}

Argument Command::size_option(const std::string& names, const std::string& value_name, uint64_t& target,
                              const std::string& help, Range range) {
  return add_single(names, value_name, help, assign_quantity(target, range, parse_size, format_size));
}

Argument Command::duration_option(const std::string& names, const std::string& value_name, uint64_t& target,
                                  const std::string& help, Range range) {
  return add_single(names, value_name, help, assign_quantity(target, range, parse_duration, format_duration));
}

Argument Command::number_option(const std::string& names, const std::string& value_name, uint64_t& target,
                                const std::string& help, Range range) {
  return add_single(names, value_name, help, assign_quantity(target, range, parse_count, format_count));
}

Argument Command::choice(const std::string& names, const std::vector<std::string>& choices,
                         std::string& target, const std::string& help) {
  return add_single(names, join(choices, "|"), help, [&target, choices](const std::string& text) {
    const auto found = std::ranges::find(choices, lower_case(text), lower_case);
    if (found == choices.end()) {
      throw std::invalid_argument(fmt::format("'{}' is not one of {}", text, join(choices, ", ")));
    }
    target = *found;
  });
}

Argument Command::positional(const std::string& name, std::string& target, const std::string& help) {
  return option(name, "", target, help);
}

Argument Command::positional(const std::string& name, std::vector<std::string>& target,
                             const std::string& help) {
  return option(name, "", target, help);
}

Argument Command::trailing_command(const std::string& name, std::vector<std::string>& target,
                                   const std::string& help) {
  app_->positionals_at_end();
  return positional(name, target, help);
}

Command* Command::chosen_subcommand() const {
  for (const auto& subcommand : subcommands_) {
    if (subcommand->app_->parsed()) return subcommand.get();
  }
  return nullptr;
}

void Command::fail(const std::string& problem) const {
  throw std::invalid_argument(problem +
                              (problem.ends_with('?') ? "" : fmt::format("; see '{} --help'", path_)));
}

void Command::fail_on_command(const std::string& name) const {
  std::vector<std::string> known;
  known.reserve(subcommands_.size());
  for (const auto& subcommand : subcommands_) known.push_back(subcommand->app_->get_name());
  fail(fmt::format("unknown command '{}'{}", name, did_you_mean(nearest_names(name, known))));
}

void Command::reject_extras() const {
  for (const std::string& shielded : app_->remaining()) {
    const std::string extra = unshield(shielded);
    if (extra == "--") continue;
    const std::string word = extra.substr(0, extra.find('='));
    if (const std::string_view advice = advise_ != nullptr ? advise_(app_->get_name(), word) : "";
        !advice.empty())
      throw std::invalid_argument(fmt::format("'{}' takes no '{}'; {}", path_, word, advice));
    if (extra.size() > 1 && extra[0] == '-') {
      std::vector<std::string> known;
      for (const CLI::Option* option : app_->get_options()) {
        for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
      }
      fail(fmt::format("unknown option '{}'{}", word, did_you_mean(nearest_names(word, known))));
    }
    if (subcommands_.empty() || chosen_subcommand() != nullptr)
      fail(fmt::format("unexpected argument '{}'", extra));
    fail_on_command(extra);
  }
}

void Command::assign_targets() const {
  for (const Binding& binding : bindings_) {
    std::vector<std::string> values = binding.option->results();
    if (values.empty()) continue;
    for (std::string& value : values) value = unshield(value);
    try {
      binding.assign(values);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{}: {}", binding.option->get_name(), error.what()));
    }
  }
}

int Command::run(int argc, const char* const* argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--describe") {
    describe(*app_, path_);
    return 0;
  }
  std::vector<std::string> reversed;
  for (int i = argc - 1; i > 0; --i) reversed.push_back(shield(argv[i]));
  std::string problem;
  try {
    app_->parse(reversed);
  } catch (const CLI::CallForHelp&) {
    std::fputs(app_->help().c_str(), stdout);
    return 0;
  } catch (const CLI::CallForVersion& version) {
    std::puts(version.what());
    return 0;
  } catch (const CLI::ParseError& error) {
    problem = error.what();
  }

  // A mistyped word explains more than whatever seems to be missing because of it, so it is told first.
  std::vector<Command*> chosen = {this};
  while (Command* next = chosen.back()->chosen_subcommand()) chosen.push_back(next);
  for (const Command* command : chosen) command->reject_extras();
  const Command& last = *chosen.back();
  if (!problem.empty()) last.fail(problem);
  for (const Command* command : chosen) command->assign_targets();
  if (last.action_) return last.action_();
  std::fputs(app_->help().c_str(), stderr);
  last.fail("name a command");
}

int run_main(const std::string& name, const std::string& description, int argc, const char* const* argv,
             const std::function<void(Command&)>& define) {
  set_log_name(name);
  try {
    CLI::App app(description, name);
    Command root(&app, name);
    app.set_version_flag("--version", fmt::format("{} {}", name, kVersion))->description("Show the version.");
    define(root);
    const int status = root.run(argc, argv);
    flush_output();
    return status;
  } catch (const std::invalid_argument& error) {
    log_error(error.what());
    return kUsageError;
  } catch (const std::exception& error) {
    log_error(error.what());
    return kFailure;
  }
}

}  // namespace shmtrace::base
