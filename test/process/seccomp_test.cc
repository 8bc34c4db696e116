// The runtime's system calls: the manual lists them all, and any of them may fail.

#include <csignal>
#include <set>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class SeccompTest : public TracingTest {
 protected:
  /// The identifiers that follow `prefix` in `text`.
  static std::set<std::string> words_after(const std::string& prefix, const std::string& text) {
    std::set<std::string> words;
    for (size_t at = 0; (at = text.find(prefix, at)) != std::string::npos;) {
      at += prefix.size();
      words.insert(text.substr(at, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", at) - at));
    }
    words.erase("");
    return words;
  }

  static std::set<std::string> documented_calls() {
    const std::string manual = read_file(installed("share/doc/shmtrace/docs/containers.md"));
    const size_t table = manual.find("\n|", manual.find("## System calls"));
    std::set<std::string> calls = words_after(" `", manual.substr(table, manual.find("\n\n", table) - table));
    EXPECT_GE(calls.size(), 30U) << "the table in docs/containers.md was not understood";
    return calls;
  }

  /// Empty if this architecture has no such call.
  static std::string number_of(const std::string& call) {
    static const std::string macros =
        run_ok({"gcc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "-"}).out;
    std::string definition = "#define __NR_" + call + " ";
    if (const auto alias = words_after(definition + "__NR3264_", macros); !alias.empty()) {
      definition = "#define __NR3264_" + *alias.begin() + " ";
    }
    const std::set<std::string> numbers = words_after(definition, macros);
    return numbers.empty() ? "" : *numbers.begin();
  }

  // The small ring makes the program wait for its collector.
  Recording run_filtered(const std::string& when, const std::string& how,
                         const std::set<std::string>& calls) {
    Args args = {when, how, program("plugin.so")};
    for (const std::string& call : calls) {
      const std::string number = number_of(call);
      // AArch64 has no vfork. Any other name without a number is misspelt, and would be filtered in no run.
      EXPECT_TRUE(!number.empty() || call == "vfork") << "there is no system call " << call;
      if (!number.empty()) args.push_back(number);
    }
    return record({"--subbuf-size", "4K", "--num-subbuf", "2"}, "filtered", args);
  }
};

TEST_F(SeccompTest, ProgramRunsToItsEndWhicheverOfOurCallsFails) {
  for (const std::string& call : documented_calls()) {
    if (call == "write") continue;  // The program prints its result with it.
    for (const char* when : {"early", "late"}) {
      SCOPED_TRACE(call + " fails " + when);
      const Recording recording = run_filtered(when, "fail", {call});
      EXPECT_EQ(recording.status, 0) << recording;
      EXPECT_EQ(recording.out, "the end\n");
      for (const std::string& line : split_lines(recording.err))
        EXPECT_EQ(line.find("shmtrace: "), 0U) << line;
      const size_t events = recording.trace().count("filtered:event");
      if (call == "openat") {
        EXPECT_EQ(events, when == std::string("early") ? 0U : 2040U);
      }
    }
  }
}

TEST_F(SeccompTest, FilterThatKillsOnAnyCallThatTheManualDoesNotListLetsEverythingBeTraced) {
  std::set<std::string> allowed = documented_calls();
  // The program's own.
  allowed.insert({"brk", "clone3", "exit", "exit_group", "fstat", "getrandom", "read", "rseq", "rt_sigaction",
                  "sched_yield", "set_robust_list", "wait4", "write"});
  const Recording recording = run_filtered("early", "allow", allowed);
  ASSERT_EQ(recording.status, 0) << recording;
  EXPECT_EQ(recording.trace().count("filtered:event"), 2050U);
  allowed.erase("renameat2");
  EXPECT_EQ(run_filtered("early", "allow", allowed).status, 128 + SIGSYS);
}

TEST_F(SeccompTest, ManualListsEveryCallInTheRuntimesSources) {
  const Result found = run_ok({"grep", "-Rh", "--include=*.cc", "--include=*.h", "--exclude=kill_point.h",
                               "SYS_", runfile("lib"), runfile("shm")});
  const std::set<std::string> documented = documented_calls();
  for (const std::string& call : words_after("SYS_", found.out)) {
    EXPECT_TRUE(documented.contains(call)) << "add " << call << " to docs/containers.md";
  }
}

}  // namespace
}  // namespace shmtrace::test
