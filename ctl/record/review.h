// Compares what `record` was asked for with the processes that it met, and warns of the difference.
#pragma once

#include "collector/sources/program_file.h"
#include "collector/sources/sources.h"
#include "ctl/control/pattern_check.h"
#include "ctl/control/requests.h"
#include "shm/view/shared_directory.h"

namespace shmtrace::ctl {

/// What the command line asks to record.
struct RecordOptions {
  RuleRequest rule;
  collector::Sources sources;
  std::vector<std::string> command;  ///< Empty for a running process.

  /// The rule, with every marker if it names none.
  RuleRequest full_rule() const;
  /// The part of a selective rule that names markers of an interposer, which are otherwise recorded
  /// whole.
  RuleRequest narrowing() const;
};

class Review {
 public:
  /// `suggest` is for markers that running processes lack.
  Review(const RecordOptions& options, collector::Target target, Suggest suggest);

  /// Before a running process is recorded, with the segments in its scope. Throws if it cannot be as asked.
  void check_process(const shm::SharedDirectory& directory,
                     const std::vector<std::unique_ptr<shm::SegmentFile>>& files);
  /// After that, and once the kernel's sources have been opened. If the process has no runtime, it says what
  /// can be recorded, and throws if that is nothing of what was asked for.
  void tell_of_reach() const;
  /// Before anything is recorded.
  void warn_of_options(const collector::Plan& plan) const;

  void observe(const shm::SegmentFile& file);
  /// After a recording that did not fail.
  void warn_of_outcome(bool empty) const;

 private:
  std::string hint_for(const std::string& pattern, const std::vector<std::string>& names) const;
  std::string why_no_process() const;
  void warn_of_patterns() const;

  const RecordOptions& options_;
  collector::Target target_;
  Suggest suggest_;
  bool out_of_reach_ = false;  // The running process has no segment here.
  std::string why_out_of_reach_;
  PatternCheck check_;
  collector::NamespaceCheck namespaces_;
};

}  // namespace shmtrace::ctl
