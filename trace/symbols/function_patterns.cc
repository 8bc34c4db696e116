// Decides which functions --only and --hide name. docs/functions.md gives the rules.
#include "trace/symbols/function_patterns.h"

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "shm/filter/glob.h"
#include "trace/symbols/paths.h"

namespace shmtrace::trace {
namespace {

using shm::Verdict;

// A glob with a slash must match the whole path or a tail that follows a slash; any other, the file's name.
bool matches_path(std::string_view glob, std::string_view path) {
  if (glob.find('/') == std::string_view::npos)
    return !path.empty() && shm::glob_match(glob, path.substr(path.rfind('/') + 1));
  for (; !path.empty(); shm::take_until(path, '/')) {
    if (shm::glob_match(glob, path)) return true;
  }
  return false;
}

// Whether `name` is a link to the module, in its folder or by an absolute path. A program's path is the one
// that links lead to, and users know it by the name that they type.
bool is_link_to(const std::string& name, const std::filesystem::path& module) {
  std::error_code missing;
  return module.has_parent_path() &&
         std::filesystem::equivalent(module.parent_path() / name, module, missing);
}

}  // namespace

std::string pattern_for(std::string_view name) {
  std::string pattern =
      name.find_first_of("./") != std::string_view::npos || name.starts_with("lib") ? "name:" : "";
  for (const char c : name) (c == '*' || c == '?' || c == '\\' ? pattern += '\\' : pattern) += c;
  return pattern;
}

FunctionPatterns::FunctionPatterns(const std::vector<std::string>& only,
                                   const std::vector<std::string>& hide) {
  for (const auto& [list, verdict] : {std::pair(&only, Verdict::kRoot), std::pair(&hide, Verdict::kHidden)}) {
    for (const std::string& given : *list) {
      std::string_view glob = given;
      const auto has_prefix = [&](std::string_view prefix) {
        return !given.starts_with(std::string(prefix) + ":") && shm::take_prefix(glob, prefix);
      };
      const bool name = has_prefix("name:");
      const bool module = !name && has_prefix("module:");
      const bool source = !name && !module && has_prefix("file:");
      const bool plain = !name && !module && !source;
      // A plain pattern is compared with paths only if it looks like one. Otherwise `work*` would match every
      // function of a program called "worker".
      const bool like_path = plain && glob.find_first_of("./") != std::string_view::npos;
      if (glob.empty()) throw std::invalid_argument("a pattern for --only or --hide is empty");
      patterns_.push_back({given, std::string(glob), normal_path_glob(glob), verdict, name || plain,
                           module || like_path || (plain && glob.starts_with("lib")), source || like_path});
    }
  }
}

// Raises `verdict` to that of each pattern that `matches`; --hide ranks above --only.
template <class Matches>
Verdict FunctionPatterns::apply(Verdict verdict, Matches matches) {
  for (Pattern& pattern : patterns_) {
    if (!matches(pattern)) continue;
    pattern.matched = true;
    verdict = std::max(verdict, pattern.verdict);
  }
  return verdict;
}

Verdict FunctionPatterns::judge_module(const ModuleSymbols& module) {
  const std::string path = normal_path(module.path());
  return apply(Verdict::kPlain, [&](const Pattern& pattern) {
    return pattern.for_modules && (matches_path(pattern.path_glob, path) || is_link_to(pattern.glob, path));
  });
}

Verdict FunctionPatterns::judge_symbol(ModuleSymbols& module, const Symbol& symbol, Verdict module_verdict) {
  const std::string name = symbol.source_name();
  const ShortNames short_names(name);
  const auto matches_name = [&](const std::string& glob) {
    return short_names.match(glob) || glob == symbol.name ||
           (glob.find('(') != std::string::npos && shm::glob_match(glob, name));
  };
  const ModuleSymbols::Definition code = module.definition_of(symbol);
  return apply(
      code.module == &module ? module_verdict : judge_module(*code.module), [&](const Pattern& pattern) {
        return (pattern.for_names && matches_name(pattern.glob)) ||
               (pattern.for_sources && matches_path(pattern.path_glob, code.module->source_at(code.address)));
      });
}

const std::vector<uint64_t>& FunctionPatterns::table_for(const std::shared_ptr<ModuleSymbols>& module) {
  std::vector<uint64_t>& table = tables_[module];
  if (!table.empty()) return table;
  const auto set_from = [&](uint64_t address, Verdict verdict) {
    while (!table.empty() && table.back() >> 2 >= address) table.pop_back();
    if (table.empty() || Verdict(table.back() & 3) != verdict)
      table.push_back(address << 2 | uint64_t(verdict));
  };
  const Verdict module_verdict = judge_module(*module);
  set_from(0, module_verdict);
  for (const Symbol& symbol : module->symbols()) {
    set_from(symbol.address, judge_symbol(*module, symbol, module_verdict));
    set_from(symbol.address + symbol.size, module_verdict);
  }
  return table;
}

Verdict FunctionPatterns::judge(const std::shared_ptr<ModuleSymbols>& module, uint64_t address) {
  const std::vector<uint64_t>& table = table_for(module);
  return Verdict(std::upper_bound(table.begin(), table.end(), address << 2 | 3)[-1] & 3);
}

std::vector<std::string> FunctionPatterns::unmatched() const {
  std::vector<std::string> given;
  for (const Pattern& pattern : patterns_) {
    if (!pattern.matched) given.push_back(pattern.given);
  }
  return given;
}

std::string FunctionPatterns::obstacle_for(const std::string& given) const {
  const auto pattern = std::ranges::find(patterns_, given, &Pattern::given);
  if (pattern == patterns_.end() || (!pattern->for_names && !pattern->for_sources)) return {};
  for (const auto& entry : tables_) {
    ModuleSymbols& module = *entry.first;
    if (module.is_stripped())
      return module.path() + " is stripped, so set SHMTRACE_DEBUG_PATH to a folder with its debug file";
    const auto has_source = [&](const Symbol& symbol) { return !module.source_at(symbol.address).empty(); };
    if (pattern->for_sources && std::ranges::none_of(module.symbols(), has_source))
      return module.path() + " has no debug information, so build it with -g";
  }
  return {};
}

std::vector<std::string> FunctionPatterns::names_seen() const {
  std::vector<std::string> names;
  for (const auto& [module, table] : tables_) {
    for (const Symbol& symbol : module->symbols()) names.emplace_back(bare_name(symbol.source_name()));
  }
  return names;
}

}  // namespace shmtrace::trace
