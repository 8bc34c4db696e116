// Names, while a trace is read, the functions and frames that had no symbols or lines when it was recorded.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "trace/ctf/namer.h"
#include "trace/symbols/module_symbols.h"

namespace shmtrace::trace {

class LateNames : public Namer {
 public:
  /// `warn` hears once of each debug file that is found but cannot be used.
  explicit LateNames(std::function<void(const std::string&)> warn) : warn_(std::move(warn)) {}

  FunctionInfo name_function(const FunctionInfo& recorded) override;
  std::vector<FunctionInfo> name_frames(const FunctionInfo& recorded) override;

 private:
  ModuleSymbols& module_of(const FunctionInfo& recorded);
  void pass_on_problem(ModuleSymbols& module);

  std::function<void(const std::string&)> warn_;
  std::map<std::pair<std::string, std::string>, std::unique_ptr<ModuleSymbols>>
      modules_;  // By path and build.
};

}  // namespace shmtrace::trace
