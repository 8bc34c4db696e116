// Finds an allocation's site, past the wrappers that `report --skip` names.
#pragma once

#include <map>

#include "ctl/report/blame.h"

namespace shmtrace::ctl {

class SiteFinder {
 public:
  /// Each glob is for a function's name, with or without its parameters.
  explicit SiteFinder(const std::vector<std::string>& skipped);

  /// As Blame::site_of().
  const Site& site_of(const trace::Stack* stack);
  /// The frames from the site outwards. If all of the program's own frames are wrappers, none is skipped.
  trace::Stack frames_of(const trace::Stack* stack);

  /// Logs a warning for each glob that has skipped nothing.
  void warn_of_misses() const;

 private:
  bool is_wrapper(const trace::FunctionInfo& frame);

  Blame blame_;
  std::map<std::string, bool> has_matched_;  ///< By glob.
  std::set<Site> sites_;
  std::unordered_map<const trace::Stack*, const Site*> by_stack_;
};

}  // namespace shmtrace::ctl
