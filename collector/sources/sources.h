// All the sources of one `shmtrace record`, and what they add up to.
#pragma once

#include "collector/sources/source.h"

namespace shmtrace::collector {

class Sources {
 public:
  Sources();
  /// Only those that are Source::is_of_kernel().
  static Sources of_kernel();

  /// Adds every source's options, and those that several share.
  void define(base::Command& command);
  /// Throws std::invalid_argument if the options make no sense together.
  void check_options() const;

  const std::vector<std::unique_ptr<Source>>& all() const { return sources_; }
  std::vector<Source*> wanted() const;
  /// The marker groups of the wanted sources, interposers first.
  std::vector<const MarkerGroup*> groups() const;
  /// Only the interposers among them.
  std::vector<const MarkerGroup*> interposers() const;

  Plan plan(const Target& target) const;
  std::vector<std::unique_ptr<KernelFeed>> open(const Target& target) const;
  /// The commands that show the recording, like "shmtrace report --malloc DIR". `directory` is already
  /// quoted.
  std::string next_commands(const std::string& directory) const;

 private:
  std::string interposer_options(std::string_view separator) const;

  std::vector<std::unique_ptr<Source>> sources_;
  uint64_t stack_depth_ = 0;
};

/// The group that `pattern` names, unless one of the markers' `names` is in that group. Null if there is
/// none.
const MarkerGroup* missing_group(std::string_view pattern, const std::vector<std::string>& names = {});

}  // namespace shmtrace::collector
