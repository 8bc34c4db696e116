// Splits the text of a --probe or --usdt into its target, arguments and result.
#include "collector/patch/probe_spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "shm/catalogue.h"
#include "shm/text.h"

namespace shmtrace::collector {
namespace {

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

bool is_name_character(char c) {
  return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

// True if `text` ends with C++'s keyword, so that a "()" or "->" after it belongs to the function's name.
bool ends_with_operator(std::string_view text) {
  constexpr std::string_view kKeyword = "operator";
  text = without_blanks(text);
  if (!text.ends_with(kKeyword)) return false;
  text.remove_suffix(kKeyword.size());
  return text.empty() || !is_name_character(text.back());
}

class SpecParser {
 public:
  SpecParser(const char* option, std::string_view text) : option_(option), text_(text) {}

  ProbeSpec parse(bool needs_types) const {
    ProbeSpec spec;
    spec.given = text_;
    std::string_view rest = without_blanks(text_);
    if (const size_t arrow = rest.rfind("->");
        arrow != std::string_view::npos && !ends_with_operator(rest.substr(0, arrow))) {
      const std::string_view result = without_blanks(rest.substr(arrow + 2));
      if (result != "void") spec.result = type_named(result);
      rest = without_blanks(rest.substr(0, arrow));
    }
    if (std::ranges::count(rest, '(') != std::ranges::count(rest, ')')) fail("its parentheses do not match");
    if (const size_t open = rest.rfind('(');
        rest.ends_with(')') && open != std::string_view::npos && !ends_with_operator(rest.substr(0, open))) {
      spec.arguments = parse_arguments(rest.substr(open + 1, rest.size() - open - 2), needs_types);
      rest = without_blanks(rest.substr(0, open));
    }
    if (rest.empty()) fail("the name is missing");
    spec.target = rest;
    return spec;
  }

  [[noreturn]] void fail(const std::string& problem) const {
    throw std::invalid_argument(fmt::format("{} '{}': {}", option_, text_, problem));
  }

 private:
  shm::FieldType type_named(std::string_view name) const {
    using enum shm::FieldType;
    static constexpr std::pair<std::string_view, shm::FieldType> kTypes[] = {
        {"i8", kI8},   {"i16", kI16}, {"i32", kI32}, {"i64", kI64},     {"u8", kU8},     {"u16", kU16},
        {"u32", kU32}, {"u64", kU64}, {"f64", kF64}, {"ptr", kPointer}, {"str", kString}};
    for (const auto& [known, type] : kTypes) {
      if (name == known) return type;
    }
    fail(fmt::format("'{}' is not a type; use i8, i16, i32, i64, u8, u16, u32, u64, f64, ptr or str", name));
  }

  ArgumentSpec parse_argument(std::string_view text, bool needs_type) const {
    const size_t colon = text.find(':');
    const std::string_view name = without_blanks(text.substr(0, colon));
    if (name.empty() || (name[0] >= '0' && name[0] <= '9') || !std::ranges::all_of(name, is_name_character))
      fail(fmt::format("'{}' is not an argument; write NAME: TYPE, or _ to skip one", without_blanks(text)));
    if (name.size() > shm::kMaxFieldName)
      fail(fmt::format("the name '{}' is longer than {} characters", name, shm::kMaxFieldName));
    ArgumentSpec argument{name == "_" ? "" : std::string(name), std::nullopt};
    if (colon != std::string_view::npos) argument.type = type_named(without_blanks(text.substr(colon + 1)));
    if (needs_type && !argument.name.empty() && !argument.type)
      fail(fmt::format("'{0}' needs a type, as in '{0}: i32'", name));
    return argument;
  }

  std::vector<ArgumentSpec> parse_arguments(std::string_view list, bool needs_types) const {
    std::vector<ArgumentSpec> arguments;
    if (without_blanks(list).empty()) return arguments;
    size_t named = 0;
    for (auto left = std::ranges::count(list, ',') + 1; left > 0; --left) {
      ArgumentSpec argument = parse_argument(shm::take_until(list, ','), needs_types);
      if (!argument.name.empty()) {
        if (std::ranges::count(arguments, argument.name, &ArgumentSpec::name) != 0)
          fail(fmt::format("two arguments are named '{}'", argument.name));
        if (++named > shm::kMaxSiteFields)
          fail(fmt::format("at most {} arguments can be recorded; skip some with _", shm::kMaxSiteFields));
      }
      arguments.push_back(std::move(argument));
    }
    return arguments;
  }

  const char* option_;
  std::string_view text_;
};

}  // namespace

ProbeSpec parse_probe(std::string_view text) {
  const SpecParser parser("--probe", text);
  ProbeSpec spec = parser.parse(true);
  if (spec.result && spec.arguments && std::ranges::count(*spec.arguments, "ret", &ArgumentSpec::name) != 0)
    parser.fail("'ret' is the name of the result; give the argument another");
  return spec;
}

ProbeSpec parse_usdt(std::string_view text) {
  const SpecParser parser("--usdt", text);
  if (text.find("->") != std::string_view::npos) parser.fail("a USDT probe has no result");
  ProbeSpec spec = parser.parse(false);
  if (spec.target.find_first_of("() \t") != std::string::npos)
    parser.fail("write PROVIDER:NAME, and then any arguments in parentheses");
  if (spec.target.find(':') == std::string::npos) spec.target.insert(0, "*:");
  return spec;
}

}  // namespace shmtrace::collector
