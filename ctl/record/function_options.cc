#include "ctl/record/function_options.h"

#include "collector/drain/timeline.h"
#include "ctl/control/collector_launch.h"

namespace shmtrace::ctl {
namespace {

constexpr char kEntryHook[] = "__cyg_profile_func_enter";

std::string with_value(const char* variable, const std::string& ours, bool ours_first) {
  const char* value = getenv(variable);
  const std::string theirs = value != nullptr ? value : "";
  return variable + ("=" + (theirs.empty() ? ours : ours_first ? ours + ":" + theirs : theirs + ":" + ours));
}

}  // namespace

void FunctionOptions::define(collector::Command& command) {
  command.flag("--functions", functions, "Record the calls of functions built with -finstrument-functions.");
  command.option("--only", "GLOB", only,
                 "Only these functions, modules or source files, and what they call.");
  command.option("--hide", "GLOB", hide, "Leave these out, but keep what they call.");
  command.number_option("--depth", "N", depth, "Only so many levels of calls.", {1, shm::kMaxDepthLimit});
  command.duration_option("--min-duration", "T", min_duration_ns,
                          "Only the calls that take at least this long.");
}

shm::FunctionSettings FunctionOptions::settings() const {
  return {static_cast<uint8_t>(!only.empty() || !hide.empty()),
          static_cast<uint8_t>(!only.empty()),
          0,
          static_cast<uint32_t>(depth),
          min_duration_ns,
          min_duration_ns != 0 ? collector::Timeline().ticks_in(min_duration_ns) : 0};
}

std::vector<std::string> preload_environment(const std::string& program) {
  // With the static library in it, a preload would give it a second runtime.
  if (const auto elf = collector::ElfFile::open(program);
      elf != nullptr && elf->defines("shmtrace_register_module"))
    return {};
  std::string library = "libshmtrace.so.1";
  const std::string beside = folder_of("/proc/self/exe") + "../lib/" + library;
  if (access(beside.c_str(), R_OK) == 0) library = folder_of(beside.c_str()) + library;
  if (library.find_first_of(" :") != std::string::npos) {
    throw std::runtime_error("the loader cannot preload " + library +
                             ", whose path has a space or a colon; install shmtrace elsewhere");
  }
  // AddressSanitizer would refuse to run behind a preload, though ours replaces nothing of its own.
  return {with_value("LD_PRELOAD", library, false),
          with_value("ASAN_OPTIONS", "verify_asan_link_order=0", true)};
}

std::string explain_no_hooks(const std::string& program) {
  std::string flag = "no function was traced: build the program with -finstrument-functions";
  if (program.empty())
    return flag + ", and link it with libshmtrace or run it with LD_PRELOAD=libshmtrace.so.1";
  const auto elf = collector::ElfFile::open(program);
  struct stat status {};
  if (elf == nullptr || !shm::stat_of(elf->fd(), status) || elf->defines("shmtrace_register_module"))
    return flag;
  if (!elf->has_interpreter()) return flag + "; it is static, so link it with libshmtrace.a too";
  if ((status.st_mode & (S_ISUID | S_ISGID)) != 0)
    return flag + "; it is setuid or setgid, so it takes no preload";
  return elf->defines(kEntryHook)
             ? "no function was traced: the program has its own " + std::string(kEntryHook)
             : flag;
}

std::vector<std::string> unmatched_warnings(const collector::FunctionPatterns& patterns,
                                            const Suggest& suggest) {
  std::vector<std::string> warnings = patterns.unmatched();
  const std::vector<std::string> names =
      warnings.empty() ? std::vector<std::string>() : patterns.names_seen();
  for (std::string& pattern : warnings)
    pattern = "no function, module or source file matches '" + pattern + "'" + suggest(pattern, names);
  return warnings;
}

}  // namespace shmtrace::ctl
