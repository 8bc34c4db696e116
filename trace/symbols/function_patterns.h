// --only and --hide: which functions they name. docs/functions.md gives the rules.
#pragma once

#include <string>
#include <vector>

#include "shm/functions.h"
#include "trace/symbols/module_symbols.h"

namespace shmtrace::trace {

class FunctionPatterns {
 public:
  FunctionPatterns(const std::vector<std::string>& only, const std::vector<std::string>& hide);

  /// The words of a shm::FunctionTable for the module.
  const std::vector<uint64_t>& table_for(const std::shared_ptr<ModuleSymbols>& module);
  /// For an address in the module's file.
  shm::Verdict judge(const std::shared_ptr<ModuleSymbols>& module, uint64_t address);

  /// The patterns that have named nothing in the modules seen so far.
  std::vector<std::string> unmatched() const;
  /// The names, without parameters, of all those modules' functions.
  std::vector<std::string> names_seen() const;

 private:
  struct Pattern {
    std::string given;
    std::string glob;
    shm::Verdict verdict;
    bool for_names;
    bool for_modules;
    bool for_sources;
    bool matched = false;
  };

  template <class Matches>
  shm::Verdict apply(shm::Verdict verdict, Matches matches);

  std::vector<Pattern> patterns_;
  std::map<std::shared_ptr<ModuleSymbols>, std::vector<uint64_t>> tables_;
};

/// A demangled name without its parameters and, for a template, its return type: "ns::f<int>".
std::string_view bare_name(std::string_view name);
/// A pattern that names just the functions with this name.
std::string pattern_for(std::string_view name);

}  // namespace shmtrace::trace
