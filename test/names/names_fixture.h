// Builds small programs with shell commands, records them, and reads the names in their reports.
#pragma once

#include <set>
#include <string>

#include "test/support/support.h"

namespace shmtrace::test {

using Names = std::set<std::string>;

class NamesTest : public TracingTest {
 protected:
  /// Builds shop.c as "app". More options may follow.
  static inline const std::string kBuildShop =
      "gcc -O2 -g -finstrument-functions $P/shop.c $P/stock.c -o app";
  static inline const Names kShopCalls = {"count_stock", "main", "open_shop"};
  static inline const std::string kShopLeak = "order stock.h:7, open_shop shop.c:8, main shop.c:11";

  /// Runs in the scratch directory, with the folder of the test's programs as $P.
  Result shell(const std::string& commands) const {
    const std::string source = runfile("test/names/programs/shop.c");
    return run_ok({"bash", "-ec", commands},
                  {.env = {"P=" + source.substr(0, source.rfind('/'))}, .directory = scratch()});
  }

  /// `debug_path` is a name in the scratch directory, or empty.
  ProcessOptions with_debug_path(const std::string& debug_path) const {
    return {
        .env = {debug_path.empty() ? "SHMTRACE_DEBUG_PATH" : "SHMTRACE_DEBUG_PATH=" + scratch(debug_path)}};
  }

  Recording record_app(const Args& options, const std::string& debug_path = "") {
    return record_ok(options, {scratch("app")}, with_debug_path(debug_path));
  }

  std::vector<Value> report_rows(const Args& arguments, const std::string& debug_path) const {
    return parse_json_lines(
        shmtrace_ok(concat({"report", "--json"}, arguments), with_debug_path(debug_path)).out);
  }

  Names calls_in(const std::string& trace, const std::string& debug_path = "") const {
    Names names;
    for (const Value& row : report_rows({trace}, debug_path)) names.insert(row["name"].string());
    return names;
  }

  /// The stack of the leak of `size` bytes, from its site up to main or libc, in the form of kShopLeak.
  std::string leak_in(const std::string& trace, int64_t size = 4000,
                      const std::string& debug_path = "") const {
    std::string text;
    for (const Value& row : report_rows({"--malloc", trace}, debug_path)) {
      if (row["leaked_bytes"].integer() != size) continue;
      for (const Value& frame : row["stacks"].items().at(0)["frames"].items()) {
        if (contains(frame["module"].string(), "/libc.so")) break;
        text += (text.empty() ? "" : ", ") + frame["function"].string();
        const std::string file = frame.has("file") ? frame["file"].string() : "";
        if (!file.empty())
          text += " " + file.substr(file.rfind('/') + 1) + ":" + std::to_string(frame["line"].integer());
      }
    }
    return text;
  }

  static Args warnings_of(const Result& result) {
    Args warnings = split_lines(result.err);
    std::erase_if(warnings, [](const std::string& line) { return !contains(line, "warning: "); });
    return warnings;
  }

  /// Expects exactly one warning, with each of `parts` in it.
  static void expect_one_warning(const Result& result, const Args& parts) {
    const Args warnings = warnings_of(result);
    ASSERT_EQ(warnings.size(), 1U) << result;
    for (const std::string& part : parts) EXPECT_TRUE(contains(warnings[0], part)) << warnings[0];
  }
};

}  // namespace shmtrace::test
