// What the compilers make of markers: errors, code, and what a program then depends on.

#include "test/markers/toolchain.h"

namespace shmtrace::test {
namespace {

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += part.size()) ++count;
  return count;
}

class MarkerCompileTest : public ToolchainTest {
 protected:
  /// A file with one function around `body`.
  std::string snippet(const std::string& body) const {
    write_file(scratch("snippet"),
               "#include <shmtrace/shmtrace.h>\n"
               "struct Point { int x; };\n"
               "int n; long big; const char* text; struct Point point; long double* wide; char buffer[4];\n"
               "void work(void);\n"
               "void function(void) { " +
                   body + " }\n");
    return scratch("snippet");
  }

  std::string assembly(const std::string& compiler, const std::string& body) const {
    return read_file(build(compiler, snippet(body), {"-S"}));
  }

  /// The first error must be `message`, and the whole must fit on a few screens at the most.
  void expect_error(const std::string& body, const std::string& message, size_t max_lines = 30) const {
    for (const std::string& compiler : kCompilers) {
      SCOPED_TRACE(::testing::Message() << compiler << ": " << body.substr(0, 80));
      // How much of the source clang quotes depends on its version, so only its messages are counted.
      const bool is_clang = compiler.starts_with("clang");
      const std::string quoting = is_clang ? " -fno-caret-diagnostics" : "";
      const Result result = run(command(compiler + " -fsyntax-only -Werror=format" + quoting, snippet(body)));
      const size_t first = result.err.find("error: ");
      ASSERT_NE(first, std::string::npos) << result;
      EXPECT_TRUE(contains(split_lines(result.err.substr(first))[0], message));
      EXPECT_LE(split_lines(result.err).size(), is_clang ? max_lines * 2 / 3 : max_lines) << result;
    }
  }

  static Args needed_libraries(const std::string& file) {
    Args names;
    for (const std::string& line : split_lines(run_ok({"objdump", "-p", file}).out)) {
      const Args parts = split_words(line);
      if (parts.size() == 2 && parts[0] == "NEEDED" && !parts[1].starts_with("ld-linux")) {
        names.push_back(parts[1]);
      }
    }
    return names;
  }
};

TEST_F(MarkerCompileTest, AnUnsupportedTypeIsNamedInAShortError) {
  expect_error(R"(SHMTRACE_EVENT("a:b", n, point);)", "unsupported type for the field point");
  expect_error(R"(SHMTRACE_EVENT("a:b", (__int128)n);)", "unsupported type for the field (__int128)n");
  expect_error(R"(SHMTRACE_EVENT("a:b", SHMTRACE_ARRAY(items, wide, 2));)",
               "unsupported type for the field items");
  expect_error(R"(SHMTRACE_EVENT("a:b", SHMTRACE_BYTES(head, n, 2));)", "unsupported type for the field head",
               60);
}

TEST_F(MarkerCompileTest, SeventeenFieldsAreRefused) {
  expect_error(R"(SHMTRACE_EVENT("a:b", n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n);)",
               "at most 16 fields");
}

TEST_F(MarkerCompileTest, ANameMustBeALiteralOfAtMost1024Bytes) {
  expect_error("SHMTRACE_EVENT(text, n);", "the name of a marker must be a string literal", 80);
  expect_error("SHMTRACE_EVENT(buffer, n);", "the name of a marker must be a string literal", 80);
  expect_error("SHMTRACE_SCOPE(__func__);", "the name of a marker must be a string literal", 80);
  expect_error(R"(SHMTRACE_EVENT("");)", "must have 1 to 1024 bytes");
  expect_error("SHMTRACE_EVENT(\"" + std::string(1025, 'x') + "\");", "must have 1 to 1024 bytes");
}

TEST_F(MarkerCompileTest, AStateRecordNeedsAKey) {
  expect_error(R"(SHMTRACE_STATE("a:b");)", "needs a first field as its key");
  expect_error(R"(SHMTRACE_STATE_CLEAR("a:b", n, n);)", "takes a name and one key");
}

TEST_F(MarkerCompileTest, ACounterTakesOneNumber) {
  expect_error(R"(SHMTRACE_COUNTER("a:b", text);)", "takes a name and one number");
  expect_error(R"(SHMTRACE_COUNTER("a:b");)", "takes a name and one number");
}

TEST_F(MarkerCompileTest, AFormatIsALiteralAndIsCheckedAgainstItsFields) {
  expect_error(R"(SHMTRACE_PRINTF("a:b", text, n);)",
               "the format of SHMTRACE_PRINTF must be a string literal", 60);
  expect_error(R"(SHMTRACE_PRINTF("no name %d", n);)",
               "the format of SHMTRACE_PRINTF must be a string literal", 130);
  expect_error(R"(SHMTRACE_PRINTF("a:b", "%s", n);)", "format");
  expect_error("SHMTRACE_PRINTF(\"a:b\", \"" + std::string(16385, 'x') + "\");", "at most 16384 bytes");
}

TEST_F(MarkerCompileTest, AnOlderCxxIsToldWhichOptionItNeeds) {
  const Result result = run(command("g++ -fsyntax-only -std=c++14", snippet("")));
  EXPECT_TRUE(contains(result.err, "compile with -std=c++17"));
  EXPECT_EQ(occurrences(result.err, "error: "), 1) << result;
}

TEST_F(MarkerCompileTest, SmallFieldsGoToTheRuntimeInRegistersWithOneCall) {
  const std::pair<std::string, std::string> calls[] = {
      {"n, big", "shmtrace_emit2"}, {"n, big, big", "shmtrace_emit4"}, {"n, text", "shmtrace_emit@"}};
  for (const std::string& compiler : kCompilers) {
    for (const auto& [fields, call] : calls) {
      const std::string code = assembly(compiler + " -O2 -fPIC", "SHMTRACE_EVENT(\"a:b\", " + fields + ");");
      EXPECT_EQ(occurrences(code, "shmtrace_emit"), 1) << compiler << "\n" << code;
      EXPECT_TRUE(contains(code, call));
    }
  }
}

TEST_F(MarkerCompileTest, MarkersAddNoInstrumentedFunctions) {
  const std::string markers = R"(SHMTRACE_SCOPE("a:b", n, 0.5F); SHMTRACE_PRINTF("a:c", "%s", buffer);)";
  for (const std::string& compiler : kCompilers) {
    const std::string object = build(compiler + " -O0 -finstrument-functions", snippet(markers), {"-c"});
    EXPECT_EQ(occurrences(run_ok({"objdump", "--reloc", object}).out, "__cyg_profile_func_enter"), 1)
        << compiler;
  }
}

TEST_F(MarkerCompileTest, CompiledOutMarkersLeaveNoCode) {
  const std::string markers = R"(
      const int only_traced = n;
      SHMTRACE_SCOPE("a:scope", only_traced);
      SHMTRACE_STATE("a:state", n++, SHMTRACE_BYTES(head, text, big++));
      if (SHMTRACE_ENABLED("a:log")) work();
      SHMTRACE_PRINTF("a:log", "%s", text);
      work();)";
  for (const std::string& compiler : kCompilers) {
    const auto code = [&](const std::string& body) {
      const std::string object = build(compiler + " -O2 -DSHMTRACE_COMPILE_OUT", snippet(body), {"-c"});
      return run_ok({"objdump", "--full-contents", "--reloc", object}).out;
    };
    EXPECT_EQ(code(markers), code("work();")) << compiler;
  }
}

TEST_F(MarkerCompileTest, CompiledOutMarkersNeedNoLibraryAndEvaluateNothing) {
  for (const std::string& compiler : kCompilers) {
    const std::string program = build(compiler + " -O0 -DSHMTRACE_COMPILE_OUT", source("evaluation.c"), {});
    EXPECT_EQ(run_ok({program}).out,
              "event=0 sized=0 scope=0 span=0 counter=0 printf=0 state=0 early=0 enabled=0\n");
    EXPECT_FALSE(contains(read_file(program), "count:"));
  }
}

TEST_F(MarkerCompileTest, TheRuntimeNeedsOnlyLibc) {
  EXPECT_EQ(needed_libraries(installed("lib/libshmtrace.so")), Args{"libc.so.6"});
  const Args only_libc = concat(static_runtime(), {"-nodefaultlibs", "-lc", "-lgcc"});
  EXPECT_EQ(needed_libraries(build("gcc", source("evaluation.c"), only_libc)), Args{"libc.so.6"});
}

}  // namespace
}  // namespace shmtrace::test
