// Decides which functions --only and --hide name. docs/functions.md gives the rules.
#pragma once

#include <string>
#include <vector>

#include "shm/functions.h"
#include "trace/symbols/function_names.h"
#include "trace/symbols/module_symbols.h"

namespace shmtrace::trace {

class FunctionPatterns {
 public:
  FunctionPatterns(const std::vector<std::string>& only, const std::vector<std::string>& hide);

  /// The module's verdicts by address, as the words of a shm::FunctionTable.
  const std::vector<uint64_t>& table_for(const std::shared_ptr<ModuleSymbols>& module);
  /// The verdict for one address in the module's file.
  shm::Verdict judge(const std::shared_ptr<ModuleSymbols>& module, uint64_t address);

  /// The patterns that have named nothing in the modules seen so far.
  std::vector<std::string> unmatched() const;
  /// What a module seen so far lacks that the pattern `given` needs; empty if none lacks anything.
  std::string obstacle_for(const std::string& given) const;
  /// The names, without parameters, of all functions in the modules seen so far.
  std::vector<std::string> names_seen() const;

 private:
  struct Pattern {
    std::string given;
    std::string glob;       ///< `given` without a prefix such as "file:".
    std::string path_glob;  ///< `glob` in the form that paths are compared in.
    shm::Verdict verdict;
    bool for_names;
    bool for_modules;
    bool for_sources;
    bool matched = false;
  };

  template <class Matches>
  shm::Verdict apply(shm::Verdict verdict, Matches matches);
  shm::Verdict judge_module(const ModuleSymbols& module);
  shm::Verdict judge_symbol(ModuleSymbols& module, const Symbol& symbol, shm::Verdict module_verdict);

  std::vector<Pattern> patterns_;
  std::map<std::shared_ptr<ModuleSymbols>, std::vector<uint64_t>> tables_;
};

/// A pattern that names just the functions with this name.
std::string pattern_for(std::string_view name);

}  // namespace shmtrace::trace
