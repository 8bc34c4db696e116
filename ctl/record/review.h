// Compares what `record` was asked for with the processes that it met, and warns of the difference.
#pragma once

#include "ctl/control/requests.h"
#include "ctl/record/function_options.h"
#include "ctl/record/program_file.h"
#include "ctl/record/resource_options.h"
#include "shm/view/shared_directory.h"

namespace shmtrace::ctl {

/// What the command line asks to record.
struct RecordOptions {
  RuleRequest rule;
  FunctionOptions functions;
  ResourceOptions resources;
  std::vector<std::string> command;  ///< Empty for a running process.

  /// The rule, with every marker if it names none.
  RuleRequest full_rule() const;
  /// The part of a selective rule that names markers of --malloc or --locks, which are otherwise recorded
  /// whole.
  RuleRequest narrowing() const;
};

class Review {
 public:
  /// `program` is the command's file. `suggest` is for markers that running processes lack.
  Review(const RecordOptions& options, std::string program, Suggest suggest);

  /// Before a running process is recorded, with the segments in its scope. Throws if it cannot be as asked.
  void check_process(int32_t pid, const shm::SharedDirectory& directory,
                     const std::vector<std::unique_ptr<shm::SegmentFile>>& files);
  /// Before anything is recorded.
  void warn_of_options() const;

  void observe(const shm::SegmentFile& file);
  /// After a recording that did not fail.
  void warn_of_outcome(const trace::FunctionPatterns& patterns, bool empty) const;

 private:
  std::string hint_for(const std::string& pattern, const std::vector<std::string>& names) const;
  bool names_a_function(const std::string& pattern) const;
  std::string why_no_process() const;
  void warn_of_patterns() const;

  const RecordOptions& options_;
  std::string program_;
  Suggest suggest_;
  int32_t pid_ = 0;
  bool out_of_reach_ = false;
  bool takes_every_call_;
  bool saw_span_ = false;
  PatternCheck check_;
  PatternCheck hooks_;
  NamespaceCheck namespaces_;
};

}  // namespace shmtrace::ctl
