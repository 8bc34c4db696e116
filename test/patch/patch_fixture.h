// Builds ordinary programs, and records them with patches.
#pragma once

#include "test/functions/function_fixture.h"

namespace shmtrace::test {

inline const Build kPlainGcc{"Gcc", "gcc -O2"};
inline const Build kPlainClang{"Clang", "clang -O2"};
inline const Build kFixedUnoptimised{"FixedUnoptimised", "gcc -O0 -fno-pie -no-pie -fcf-protection"};

class PatchTest : public FunctionTest {
 protected:
  void SetUp() override {
#if !defined(__x86_64__)
    EXPECT_TRUE(contains(shmtrace({"record", "--patch", "main", "--", "true"}).err, "only on x86-64"));
    GTEST_SKIP() << "only x86-64 code is patched";
#endif
  }

  /// Builds a file of test/patch/programs/, to an executable with the same stem.
  static std::string build(const std::string& file, const std::string& compiler = kPlainGcc.command) {
    return compile(
        compiler,
        {runfile("test/patch/programs/" + file), "-rdynamic", "-pthread", "-Wl,--as-needed", "-lstdc++"},
        file.substr(0, file.find('.')));
  }

  /// The events that are not shmtrace's own, each like `begin probe:f {"n":1}`.
  static Args events_in(const std::string& directory) {
    Args lines;
    for (const std::string& line :
         split_lines(run_ok({"sh", "-c", R"("$0" print --json "$1" | grep -v '"name":"shmtrace:')",
                             installed("bin/shmtrace"), directory})
                         .out)) {
      const Value row = parse_json(line);
      const size_t fields = line.find("\"fields\":") + 9;
      lines.push_back(row["kind"].string() + " " + row["name"].string() + " " +
                      line.substr(fields, line.find('}', fields) + 1 - fields));
    }
    return lines;
  }
};

class PatchBuildTest : public PatchTest, public ::testing::WithParamInterface<Build> {};

}  // namespace shmtrace::test
