// The source behind --lttng: the tracepoints of programs that are linked with LTTng-UST, through the stand-in
// libraries. Without the option, it tells such a program's user about it.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "base/log.h"
#include "collector/sources/lttng/linked_libraries.h"
#include "collector/sources/program_file.h"
#include "collector/sources/source.h"
#include "shm/view/catalogue.h"
#include "shm/view/shell_word.h"
#include "trace/symbols/elf_file.h"
#include "trace/symbols/paths.h"

namespace shmtrace::collector {
namespace {

constexpr char kStandInFolder[] = "shmtrace-lttng";

// The one that was installed with this command.
std::string stand_in_folder() {
  const std::string programs = trace::directory_part(trace::resolved_path("/proc/self/exe"));
  return trace::normal_path(fmt::format("{}../lib/{}", programs, kStandInFolder));
}

bool is_stand_in(const std::string& path) {
  return trace::directory_part(trace::resolved_path(path)).ends_with(fmt::format("/{}/", kStandInFolder));
}

// The stand-ins have the number 1 after ".so.", as LTTng-UST has had since 2.13.
bool has_other_abi(const std::string& path) {
  return shm::leading_number(path.substr(path.rfind(".so.") + 4)) != 1;
}

std::string stand_in_preloads() {
  return fmt::format("{0}/liblttng-ust.so.1:{0}/liblttng-ust-common.so.1", stand_in_folder());
}

std::string library_search_path(const std::string& first) {
  const char* rest = getenv("LD_LIBRARY_PATH");
  return fmt::format("LD_LIBRARY_PATH={}{}{}", first,
                     !first.empty() && rest != nullptr && *rest != '\0' ? ":" : "",
                     rest != nullptr ? rest : "");
}

std::string other_abi_warning(const std::string& subject, const std::string& library) {
  return fmt::format(
      "{} is linked with {}, and shmtrace stands in only for LTTng-UST 2.13's liblttng-ust.so.1, so its "
      "tracepoints are "
      "not recorded; rebuild it with 'pkg-config shmtrace-lttng'",
      subject, trace::name_part(library));
}

std::string restart_advice(int32_t pid) {
  return fmt::format(
      "process {} is linked with LTTng, and has LTTng's own libraries; start it with LD_LIBRARY_PATH={}, "
      "or record it as a command with --lttng",
      pid, shm::shell_word(stand_in_folder()));
}

class LttngSource final : public Source {
 public:
  void define(base::Command& command) override {
    command.flag("--lttng", wanted_,
                 "Record the tracepoints of programs that are linked with LTTng-UST 2.13.");
  }
  bool wanted() const override { return wanted_; }

  void plan(const Target& target, Plan& plan) override {
    if (target.pid != 0) {
      if (!std::ranges::all_of(lttng_libraries_of_process(target.pid), is_stand_in))
        throw std::runtime_error(restart_advice(target.pid));
      return;
    }
    const std::string folder = stand_in_folder();
    if (access(folder.c_str(), X_OK) != 0 || folder.find_first_of(":;") != std::string::npos) {
      throw std::runtime_error(fmt::format(
          "--lttng needs the folder {}, with no ':' or ';' in its path; install shmtrace again", folder));
    }
    plan.needs_runtime = true;
    if (const std::string why = why_privileged(target.program); !why.empty())
      return refuse(plan, fmt::format("cannot record the tracepoints of {}: {}, so it ignores "
                                      "LD_LIBRARY_PATH; run a plain copy of it",
                                      target.program, why));
    const std::vector<std::string> linked =
        lttng_libraries_of_program(target.program, {library_search_path(folder)});
    if (const auto other = std::ranges::find_if(linked, has_other_abi); other != linked.end())
      return refuse(plan, other_abi_warning(target.program, *other));
    has_rpath_to_lttng_ = !std::ranges::all_of(linked, is_stand_in);
  }

  std::string why_unreached(int32_t pid) const override {
    return std::ranges::all_of(lttng_libraries_of_process(pid), is_stand_in) ? "" : restart_advice(pid);
  }

  // An RPATH goes before LD_LIBRARY_PATH, but not before a library of that name which is already loaded.
  void add_environment(std::vector<std::string>& variables) const override {
    variables.push_back(library_search_path(stand_in_folder()));
    for (std::string& variable : variables) {
      if (has_rpath_to_lttng_ && variable.starts_with("LD_PRELOAD=")) variable += ":" + stand_in_preloads();
    }
  }

  void observe(const Target& /*target*/, const shm::SegmentFile& file) override {
    saw_process_ = true;
    if (file.process().forked != 0 || !missed_library_.empty()) return;
    for (const shm::Module& module : shm::Catalogue(file.segment()).modules()) {
      if (!is_lttng_library(module.path)) continue;
      if (is_stand_in(module.path)) {
        saw_stand_in_ = true;
      } else {
        missed_program_ = file.segment().text(file.process().executable);
        missed_library_ = module.path;
      }
    }
  }

  bool found_nothing() const override { return !saw_stand_in_; }

  void review(const Target& target, bool /*cause_is_known*/) const override {
    if (is_refused_) return;
    if (!missed_library_.empty()) return explain(target, missed_program_, missed_library_);
    if (wanted_ && !saw_stand_in_)
      return base::log_warning("--lttng found no program that is linked with LTTng-UST");
    if (saw_process_) return;
    const std::vector<std::string> linked =
        target.pid != 0 ? lttng_libraries_of_process(target.pid)
                        : lttng_libraries_of_program(target.program, {library_search_path("")});
    if (const auto real = std::ranges::find_if_not(linked, is_stand_in); real != linked.end())
      return explain(target, target.program, *real);
    // With dynamic linkage, a program opens LTTng-UST only as it starts.
    const auto elf = linked.empty() ? trace::ElfFile::open(target.program) : nullptr;
    if (elf != nullptr && elf->has_section("lttng_ust_tracepoints_ptrs"))
      explain(target, target.program, "liblttng-ust.so.1");
  }

 private:
  void refuse(Plan& plan, std::string obstacle) {
    plan.obstacles.push_back(std::move(obstacle));
    is_refused_ = true;
  }

  void explain(const Target& target, const std::string& program, const std::string& library) const {
    if (has_other_abi(library)) {
      base::log_warning(
          other_abi_warning(target.pid != 0 ? fmt::format("process {}", target.pid) : program, library));
    } else if (target.pid != 0) {
      base::log_warning(restart_advice(target.pid));
    } else if (wanted_) {
      base::log_warning(
          fmt::format("{} loaded {} and not the stand-in, since an RPATH or a new LD_LIBRARY_PATH came "
                      "first; start it with LD_PRELOAD={}",
                      program, library, shm::shell_word(stand_in_preloads())));
    } else {
      base::log_warning(
          fmt::format("{} is linked with LTTng; to record its tracepoints, add --lttng", program));
    }
  }

  bool wanted_ = false;
  bool is_refused_ = false;
  bool has_rpath_to_lttng_ = false;
  bool saw_process_ = false;
  bool saw_stand_in_ = false;
  std::string missed_program_;  // One that loaded LTTng's own library,
  std::string missed_library_;  // and that library.
};

}  // namespace

std::unique_ptr<Source> lttng_source() { return std::make_unique<LttngSource>(); }

}  // namespace shmtrace::collector
