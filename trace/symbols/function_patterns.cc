#include "trace/symbols/function_patterns.h"

#include "shm/filter/glob.h"

namespace shmtrace::trace {
namespace {

using shm::Verdict;

// The whole path, or any part of it after a slash.
bool matches_path(std::string_view glob, std::string_view path) {
  if (glob.find('/') == std::string_view::npos)
    return !path.empty() && shm::glob_match(glob, path.substr(path.rfind('/') + 1));
  for (; !path.empty(); shm::take_until(path, '/')) {
    if (shm::glob_match(glob, path)) return true;
  }
  return false;
}

// Such as "[abi:cxx11]", which a function gets for returning a std::string.
std::string without_abi_tags(std::string_view name) {
  std::string plain(name);
  for (size_t at = 0; (at = plain.find("[abi:", at)) != std::string::npos;)
    plain.erase(at, std::min(plain.find(']', at), plain.size()) - at + 1);
  return plain;
}

// "ns::f<int>" gives "ns::f".
std::string_view without_template_arguments(std::string_view name) {
  if (!name.ends_with('>')) return name;
  int depth = 0;
  for (size_t at = name.size(); at-- > 0;) {
    depth += int{name[at] == '>'} - int{name[at] == '<'};
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

}  // namespace

std::string_view bare_name(std::string_view name) {
  size_t end = name.rfind(')');
  if (end == std::string_view::npos) return name;
  for (int depth = 0; end > 0 && (depth += int{name[end] == ')'} - int{name[end] == '('}) != 0;) --end;
  if (end == 0) return name;
  name = name.substr(0, end);
  if (!name.ends_with('>')) return name;
  size_t begin = 0;
  for (size_t at = 0, depth = 0; at < name.size() && !name.substr(at).starts_with("operator"); ++at) {
    depth += int{name[at] == '<' || name[at] == '('} - int{name[at] == '>' || name[at] == ')'};
    if (depth == 0 && name[at] == ' ') begin = at + 1;
  }
  return name.substr(begin);
}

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
      // Or `work*` would take in all of a program called "worker".
      const bool plain = !name && !module && !source;
      const bool like_path = plain && glob.find_first_of("./") != std::string_view::npos;
      if (glob.empty()) throw std::invalid_argument("a pattern for --only or --hide is empty");
      patterns_.push_back({given, std::string(glob), verdict, name || plain,
                           module || like_path || (plain && glob.starts_with("lib")), source || like_path});
    }
  }
}

template <class Matches>
Verdict FunctionPatterns::apply(Verdict verdict, Matches matches) {
  for (Pattern& pattern : patterns_) {
    if (!matches(pattern)) continue;
    pattern.matched = true;
    verdict = std::max(verdict, pattern.verdict);
  }
  return verdict;
}

const std::vector<uint64_t>& FunctionPatterns::table_for(const std::shared_ptr<ModuleSymbols>& module) {
  std::vector<uint64_t>& table = tables_[module];
  if (!table.empty()) return table;
  const Verdict usual = apply(Verdict::kPlain, [&](const Pattern& pattern) {
    return pattern.for_modules && matches_path(pattern.glob, module->path());
  });
  const auto from = [&](uint64_t address, Verdict verdict) {
    while (!table.empty() && table.back() >> 2 >= address) table.pop_back();
    if (table.empty() || Verdict(table.back() & 3) != verdict)
      table.push_back(address << 2 | uint64_t(verdict));
  };
  from(0, usual);
  for (const Symbol& symbol : module->symbols()) {
    const std::string name = demangle(symbol.name);
    const std::string bare = without_abi_tags(bare_name(name));
    const std::string_view stem = without_template_arguments(bare);
    from(symbol.address, apply(usual, [&](const Pattern& pattern) {
           return (pattern.for_names &&
                   (shm::glob_match(pattern.glob, bare) ||
                    (stem.size() != bare.size() && shm::glob_match(pattern.glob, stem)) ||
                    (pattern.glob.find('(') != std::string::npos && shm::glob_match(pattern.glob, name)) ||
                    pattern.glob == symbol.name)) ||
                  (pattern.for_sources && matches_path(pattern.glob, module->source_at(symbol.address)));
         }));
    from(symbol.address + symbol.size, usual);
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

std::vector<std::string> FunctionPatterns::names_seen() const {
  std::vector<std::string> names;
  for (const auto& [module, table] : tables_) {
    for (const Symbol& symbol : module->symbols()) names.emplace_back(bare_name(demangle(symbol.name)));
  }
  return names;
}

}  // namespace shmtrace::trace
