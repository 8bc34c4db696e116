// `shmtrace list --functions` and `--usdt`: what can be patched in a file or a process, and why not.
#include "ctl/commands/list_code.h"

#include <fmt/core.h>
#include <unistd.h>

#include <stdexcept>

#include "base/printable.h"
#include "base/table.h"
#include "base/words.h"
#include "collector/patch/survey.h"
#include "ctl/record/child_tree.h"

namespace shmtrace::ctl {
namespace {

using collector::Refusal;
using collector::SurveyRow;

std::vector<collector::MappedCode> modules_to_list(const ListArguments& arguments) {
  if (arguments.functions == arguments.usdt)
    throw std::invalid_argument(
        arguments.usdt
            ? "give one of --functions and --usdt"
            : "for a file, give one of --functions and --usdt; for a session, use 'shmtrace status'");
  if (arguments.file.empty() == (arguments.pid == 0))
    throw std::invalid_argument(arguments.pid != 0 ? "give a file or --pid, not both"
                                                   : "the file to look at is missing; or give --pid PID");
  if (arguments.pid != 0) return collector::code_mapped_by(static_cast<int32_t>(arguments.pid));
  const bool is_command =
      arguments.file.find('/') == std::string::npos && access(arguments.file.c_str(), F_OK) != 0;
  const std::string path = is_command ? find_program(arguments.file) : arguments.file;
  return {{path, path}};
}

std::string reason_in(const SurveyRow& row) {
  return std::string(collector::explain(row.at_launch != Refusal::kNone ? row.at_launch : row.live));
}

void add_survey_json(std::string& out, const SurveyRow& row, const std::string& module, bool is_usdt) {
  base::JsonLine line(out);
  line.add("name", row.name).add("module", module).add("address", row.address);
  line.add("at_launch", row.at_launch == Refusal::kNone).add("live", row.live == Refusal::kNone);
  if (is_usdt) add_texts(line, "arguments", row.arguments);
  if (const std::string reason = reason_in(row); !reason.empty()) line.add("reason", reason);
  line.end();
}

}  // namespace

void ListArguments::define_code_options(Command& command) {
  command.flag("--functions", functions,
               "List instead the functions that --patch can trace, and why not the others.");
  command.flag("--usdt", usdt, "List instead the USDT probes.");
  command.positional("FILE", file, "With one of those: an executable or a library, in place of --pid.");
}

int list_code(const ListArguments& arguments) {
  std::string out;
  uint64_t all = 0;
  uint64_t at_launch = 0;
  uint64_t live = 0;
  for (const collector::MappedCode& module : modules_to_list(arguments)) {
    // A C++ name can be very long, so it comes last, with the reason after it.
    base::Table table(
        {{"LAUNCH"}, {"LIVE"}, {"ADDRESS", base::Table::kRight}, {arguments.usdt ? "PROBE" : "FUNCTION"}});
    for (const SurveyRow& row :
         arguments.usdt ? collector::survey_usdt(module.path) : collector::survey_functions(module.path)) {
      ++all;
      at_launch += row.at_launch == Refusal::kNone ? 1 : 0;
      live += row.live == Refusal::kNone ? 1 : 0;
      if (arguments.json) {
        add_survey_json(out, row, module.name, arguments.usdt);
        continue;
      }
      const std::string reason = reason_in(row);
      table.add_row({row.at_launch == Refusal::kNone ? "yes" : "no",
                     row.live == Refusal::kNone ? "yes" : "no", fmt::format("{:#x}", row.address),
                     row.name + (arguments.usdt ? "(" + base::join(row.arguments, ", ") + ")" : "") +
                         (reason.empty() ? "" : "  # " + reason)});
    }
    if (table.empty()) continue;
    if (arguments.pid != 0)
      out += fmt::format("{}{}:\n", out.empty() ? "" : "\n", base::printable(module.name));
    out += table.text();
  }
  write_output(out);
  const char* things = arguments.usdt ? "USDT sites" : "functions";
  log_info(all == 0 ? fmt::format("found no {}", things)
                    : fmt::format("of {} {}, {} can be patched at launch and {} with --attach",
                                  base::format_count(all), things, base::format_count(at_launch),
                                  base::format_count(live)));
  return 0;
}

}  // namespace shmtrace::ctl
