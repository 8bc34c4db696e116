// shmtrace report: picks an analysis from the table in ctl/report, and outputs its rows.
#include <fmt/core.h>

#include <algorithm>

#include "base/words.h"
#include "ctl/commands/reading_arguments.h"
#include "ctl/report/analyses.h"

namespace shmtrace::ctl {
namespace {

struct ReportArguments : ReadingArguments {
  std::vector<std::unique_ptr<Analysis>> analyses = all_analyses();
  std::vector<Analysis::Definition> definitions;  ///< One for each analysis.
  uint64_t top = Rows::kAll;
  bool diff = false;
};

bool is_given(const std::optional<base::Argument>& option) { return option && option->given(); }

/// Whether an analysis that was asked for takes this option of another.
bool is_borrowed(const base::Argument& option, const std::vector<Analysis::Definition>& definitions) {
  return std::ranges::any_of(definitions, [&](const Analysis::Definition& definition) {
    return is_given(definition.chooser) && std::ranges::count(definition.borrows, option.name()) != 0;
  });
}

/// Throws if the options belong to several analyses.
Analysis& chosen_analysis(const ReportArguments& arguments, ReportRequest& request) {
  const std::vector<Analysis::Definition>& definitions = arguments.definitions;
  size_t chosen = 0;
  std::vector<std::string> given;
  for (size_t i = 0; i < definitions.size(); ++i) {
    const std::optional<base::Argument>& chooser = definitions[i].chooser;
    if (is_given(chooser) && is_borrowed(*chooser, definitions)) {
      arguments.analyses[i]->lend(request);
      continue;
    }
    if (is_given(chooser)) given.push_back(chooser->name());
    if (chooser ? chooser->given() : given.empty()) chosen = i;
  }
  if (arguments.diff && !definitions[chosen].compares) given.emplace_back("--diff");
  if (given.size() > 1)
    throw std::invalid_argument(fmt::format("give only one of {}", base::list_of(given, "and")));
  for (size_t i = 0; i < definitions.size(); ++i) {
    for (const base::Argument& option : definitions[i].options) {
      if (i == chosen || !option.given()) continue;
      if (!is_borrowed(option, definitions))
        throw std::invalid_argument(fmt::format("{} is for {}", option.name(), definitions[i].title));
      arguments.analyses[i]->lend(request);
    }
  }
  return *arguments.analyses[chosen];
}

int report(const ReportArguments& arguments) {
  ReportRequest request{arguments.selection, arguments.json, arguments.diff};
  Analysis& analysis = chosen_analysis(arguments, request);
  analysis.read(request);
  Rows rows(arguments.json, arguments.top);
  analysis.write(rows);
  write_output(rows.output());
  return analysis.finish();
}

}  // namespace

void define_report(Command& tool) {
  const auto define = [](Command& command, ReportArguments& arguments) {
    arguments.selection.define(command);
    for (const auto& analysis : arguments.analyses)
      arguments.definitions.push_back(analysis->define(command));
    command.number_option("--top", "N", arguments.top, "Only the first N rows of each table.", {1});
    command.flag(
        "--diff", arguments.diff,
        "Compare two traces or saved reports by the figure that --sort names, largest change first.");
    arguments.define_json(command);
    command.example("shmtrace report --diff before after");
  };
  add_command<ReportArguments>(tool, "report",
                               "Sum up time, events and counters, or samples, memory, or waits for locks.",
                               define, report);
}

}  // namespace shmtrace::ctl
