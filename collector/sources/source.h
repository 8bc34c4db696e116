// What a source of events provides to `shmtrace record`. Each has a folder here, and a line in sources.cc.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "collector/kernel_feed.h"

namespace shmtrace::collector {

class Patcher;

/// Markers that a program has only if one of shmtrace's libraries is loaded into it.
struct MarkerGroup {
  std::string_view prefix;  ///< The start of the markers' names, like "lock:".
  const char* pattern;      ///< The rule that switches them on.
  const char* option;       ///< The option of `record` that asks for them.
  const char* library;
  /// Set if the library is an interposer: a preload that stands in front of libc's functions. It says what
  /// that records, like "allocations". An interposer's events have call stacks, and its report needs all of
  /// them.
  const char* interposes = nullptr;
  /// Advice for a program that lacks the markers. " with LD_PRELOAD=LIBRARY" follows it.
  const char* to_start = "start the program";
};

/// What is being recorded.
struct Target {
  int32_t pid = 0;                ///< A running process, or 0 for a command.
  std::string program;            ///< The command's executable; empty for a running process.
  bool is_selective = false;      ///< --filter or --sample was given.
  bool takes_every_call = false;  ///< Despite those options, -e switches all function calls on.
  bool attaches = false;          ///< --attach was given.
};

/// What the wanted sources need, beyond their marker groups.
struct Plan {
  bool needs_runtime = false;  ///< Preload libshmtrace into a command.
  shm::FunctionSettings function_settings{};
  trace::FunctionPatterns* function_patterns = nullptr;  ///< Owned by a source.
  uint32_t sample_bytes = 0;                             ///< For shm::Session.
  Patcher* patcher = nullptr;           ///< Owned by a source. Null unless code is to be patched.
  std::vector<std::string> included;    ///< Patterns for markers that are on as if -e had named them.
  std::vector<std::string> excluded;    ///< Patterns for markers that stay off, though their group is on.
  std::vector<std::string> obstacles;   ///< Warnings: what will keep the command from being recorded in full.
  std::vector<std::string> unfiltered;  ///< The options of sources that --filter and --sample cannot affect.
};

/// `record` calls these in the order in which they stand. It calls plan(), open() and report_option() only if
/// wanted() is true.
class Source {
 public:
  virtual ~Source() = default;

  /// Whether its events all come from open(), so that it works on any process. `trigger` takes these too.
  virtual bool is_of_kernel() const { return false; }
  /// Adds the source's options to the command.
  virtual void define(base::Command& command) = 0;
  /// Throws std::invalid_argument if its options make no sense together.
  virtual void check_options() const {}
  /// Whether the command line asks for it.
  virtual bool wanted() const = 0;
  /// The markers to switch on, whatever -e says, and their library. The result must outlive the source.
  virtual const MarkerGroup* markers() const { return nullptr; }
  virtual void plan(const Target& /*target*/, Plan& /*plan*/) {}
  /// Adds to the variables, each "NAME=value", that the command is to get.
  virtual void add_environment(std::vector<std::string>& /*variables*/) const {}
  /// Called for each running process that is about to be recorded. Throws if it cannot do as asked.
  virtual void check_process(const shm::SegmentFile& /*file*/) const {}
  /// Why a running process has no segment, and what to do, if this source can tell. It need not be wanted().
  virtual std::string why_unreached(int32_t /*pid*/) const { return {}; }
  /// For a source whose events come from the kernel. Returns null, after a warning, if the kernel refuses.
  virtual std::unique_ptr<KernelFeed> open(const Target& /*target*/) { return nullptr; }

  /// Called for each process that was recorded.
  virtual void observe(const Target& /*target*/, const shm::SegmentFile& /*file*/) {}
  /// Whether it was wanted, but no process had its markers.
  virtual bool found_nothing() const { return false; }
  /// Logs warnings about the finished recording. If `cause_is_known`, a likely reason for missing events has
  /// already been given.
  virtual void review(const Target& /*target*/, bool /*cause_is_known*/) const {}
  /// For an -e pattern that matched no marker: the end of the warning, if the user seems to have meant one of
  /// this source's options. Otherwise empty.
  virtual std::string hint_for(const Target& /*target*/, const std::string& /*pattern*/) const { return {}; }
  /// The option of `shmtrace report` that shows what was recorded, or null if there is none.
  virtual const char* report_option() const { return nullptr; }
};

}  // namespace shmtrace::collector
