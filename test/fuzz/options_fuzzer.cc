// Takes each input as the argument of --probe, of --usdt and of --fail-if.
#include <cmath>
#include <set>
#include <stdexcept>
#include <string>

#include "collector/patch/probe_spec.h"
#include "ctl/report/time/gate_rule.h"
#include "test/fuzz/require.h"

namespace shmtrace::test {
namespace {

void check_spec(const collector::ProbeSpec& spec, const std::string& input) {
  // A USDT probe with no provider gets "*:" before it.
  const std::string typed = spec.target.substr(spec.target.starts_with("*:") ? 2 : 0);
  require(!spec.target.empty() && input.find(typed) != std::string::npos, "the target is from the text");
  if (!spec.arguments) return;
  std::set<std::string> names;
  for (const collector::ArgumentSpec& argument : *spec.arguments) {
    require(input.find(argument.name) != std::string::npos, "an argument's name is from the text");
    require(argument.name.empty() || names.insert(argument.name).second, "no two fields share a name");
  }
}

void check_rule(const ctl::GateRule& rule, const std::string& input) {
  require(!rule.pattern.empty() && input.find(rule.pattern) != std::string::npos,
          "the name is from the text");
  require(std::isfinite(rule.amount), "the limit is a number");
  ctl::GateRule opposite = rule;
  opposite.is_greater = !rule.is_greater;
  opposite.or_equal = !rule.or_equal;
  for (const uint64_t before : {uint64_t{0}, uint64_t{1000}, UINT64_MAX}) {
    for (const uint64_t after : {uint64_t{0}, uint64_t{1100}, UINT64_MAX})
      require(rule.holds(before, after) != opposite.holds(before, after), "the opposite disagrees");
  }
}

template <class Check>
void accept_or_refuse(std::string_view option, Check check) {
  try {
    check();
  } catch (const std::invalid_argument& error) {
    require(std::string_view(error.what()).find(option) != std::string_view::npos,
            "an error names its option");
  }
}

}  // namespace
}  // namespace shmtrace::test

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace shmtrace;
  const std::string input(data, size);
  test::accept_or_refuse("--probe", [&] { test::check_spec(collector::parse_probe(input), input); });
  test::accept_or_refuse("--usdt", [&] { test::check_spec(collector::parse_usdt(input), input); });
  test::accept_or_refuse("--fail-if", [&] { test::check_rule(ctl::GateRule(input), input); });
  return 0;
}
