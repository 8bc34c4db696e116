#include "ctl/record/function_options.h"

#include "collector/drain/timeline.h"
#include "ctl/record/preloads.h"

namespace shmtrace::ctl {
namespace {

constexpr char kEntryHook[] = "__cyg_profile_func_enter";

}  // namespace

void FunctionOptions::define(base::Command& command) {
  command.flag("--functions", functions, "Record the calls of functions built with -finstrument-functions.");
  command.option("--only", "GLOB", only,
                 "Only these functions, modules or source files, and what they call.");
  command.option("--hide", "GLOB", hide, "Leave these out, but keep what they call.");
  command.number_option("--depth", "N", depth, "Only so many levels of calls.", {1, shm::kMaxDepthLimit});
  command.duration_option("--min-duration", "T", min_duration_ns,
                          "Only the function calls that take at least this long. It does not cut spans.");
}

shm::FunctionSettings FunctionOptions::settings() const {
  return {static_cast<uint8_t>(!only.empty() || !hide.empty()),
          static_cast<uint8_t>(!only.empty()),
          0,
          static_cast<uint32_t>(depth),
          min_duration_ns,
          min_duration_ns != 0 ? collector::Timeline().ticks_in(min_duration_ns) : 0};
}

bool calls_hooks(const std::string& program) {
  const auto elf = trace::ElfFile::open(program);
  return elf != nullptr && elf->imports(kEntryHook);
}

std::string explain_no_hooks(const std::string& program) {
  if (program.empty())
    return "no function was traced: " + missing_group(shm::kFunctionMarker)->how_to_start();
  std::string flag = "no function was traced: build the program with -finstrument-functions";
  const auto elf = trace::ElfFile::open(program);
  if (elf == nullptr || elf->defines("shmtrace_register_module")) return flag;
  if (const std::string why = why_no_preload(program); !why.empty())
    return flag + "; " + why +
           (elf->has_interpreter() ? ", so it takes no preload" : ", so link it with libshmtrace.a too");
  return elf->defines(kEntryHook)
             ? "no function was traced: the program has its own " + std::string(kEntryHook)
             : flag;
}

std::vector<std::string> unmatched_warnings(const trace::FunctionPatterns& patterns, const Suggest& suggest) {
  std::vector<std::string> warnings = patterns.unmatched();
  const std::vector<std::string> names =
      warnings.empty() ? std::vector<std::string>() : patterns.names_seen();
  for (std::string& pattern : warnings) {
    // Parameters and template arguments have commas of their own.
    const bool is_list = pattern.find(',') < pattern.find_first_of("(<");
    pattern =
        "no function, module or source file matches '" + pattern + "'" +
        (is_list ? "; a comma does not separate patterns: repeat --only or --hide" : suggest(pattern, names));
  }
  return warnings;
}

}  // namespace shmtrace::ctl
