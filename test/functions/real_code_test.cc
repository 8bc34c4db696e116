// Other people's code, from Debian: every function's count of calls equals an independent counter's.

#include "test/functions/function_fixture.h"

namespace shmtrace::test {
namespace {

class RealCodeTest : public BuildTest {
 protected:
  /// `app` is a fixed executable, so nm has the addresses that the counter sees. Returns the trace.
  std::string expect_same_counts(const std::string& app, size_t least_functions) {
    const std::string counter = compile("gcc -O2 -shared -fPIC", {source("counter.c")}, "counter.so");
    const std::string both = "LD_PRELOAD=" + counter + ":" + installed("lib/libshmtrace.so.1");
    // What Bazel tells this suite is not meant for the GoogleTest that is traced.
    const ProcessOptions apart{
        .env = {"TEST_PREMATURE_EXIT_FILE", "TESTBRIDGE_TEST_ONLY", "XML_OUTPUT_FILE"}};
    const Recording recording = record_calls({}, {"env", both, "COUNTS=" + scratch("counts"), app}, apart);
    expect_whole(recording.directory);

    const std::map<std::string, std::string> names = names_in(app);
    Counts counted;
    for (const std::string& line : split_lines(read_file(scratch("counts")))) {
      const auto name = names.find(line.substr(0, 16));
      counted[name != names.end() ? name->second : line] += std::stol(line.substr(17));
    }
    EXPECT_GE(counted.size(), least_functions);
    Counts traced = reported(recording.directory);
    for (const auto& [name, calls] : counted) EXPECT_EQ(traced[name], calls) << name;
    EXPECT_EQ(traced.size(), counted.size());
    return recording.directory;
  }

 private:
  // By address, in hexadecimal.
  static std::map<std::string, std::string> names_in(const std::string& app) {
    std::map<std::string, std::string> names;
    for (const std::string& line : split_lines(run_ok({"nm", "--demangle", "--defined-only", app}).out))
      names.emplace(line.substr(0, 16), line.substr(19));
    // A library's function that the program takes the address of. nm leaves out its value.
    for (const std::string& line : split_lines(run_ok({"objdump", "--demangle", "-T", app}).out)) {
      const size_t version = line.find(") ");
      if (line.find("*UND*") != std::string::npos && version != std::string::npos)
        names.emplace(line.substr(0, 16), line.substr(line.find_first_not_of(' ', version + 1)));
    }
    return names;
  }
};

INSTANTIATE_TEST_SUITE_P(, RealCodeTest, ::testing::Values(kGcc, kClang),
                         ::testing::PrintToStringParamName());

TEST_P(RealCodeTest, StbImageCodecs) {
  const std::string app =
      compile(GetParam().command + " -fno-pie -no-pie", {source("codecs.c"), "-lm"}, "codecs");
  EXPECT_EQ(reported(expect_same_counts(app, 100), "guessed"), Counts{});
}

TEST_P(RealCodeTest, GoogleTest) {
  const std::string root = "/usr/src/googletest/googletest";
  write_file(scratch("samples.cc"), R"(
    #include "samples/sample1.cc"
    #include "samples/sample1_unittest.cc"
    #include "samples/sample3_unittest.cc"
    #include "src/gtest-all.cc"
    #include "src/gtest_main.cc"
    TEST(Vector, ThrowsPastItsEnd) { EXPECT_THROW((void)std::vector<int>(1).at(1), std::out_of_range); }
  )");
  // The macro makes std::string's members part of the program; without it, clang 14 cannot link.
  const std::string app =
      compile(GetParam().command + " -fno-pie -no-pie -D_GLIBCXX_ASSERTIONS",
              {scratch("samples.cc"), "-I" + root, "-I" + root + "/include", "-pthread", "-lstdc++", "-lm"},
              "samples");
  const Counts guessed = reported(expect_same_counts(app, 1000), "guessed");
  // The one exception leaves vector::at() and the check inside it.
  EXPECT_EQ(guessed.size(), GetParam().is_clang() ? 2U : 0U) << ::testing::PrintToString(guessed);
}

}  // namespace
}  // namespace shmtrace::test
