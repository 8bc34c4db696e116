// What comes with the commands: help, man pages, completion and the systemd unit.

#include <csignal>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

/// Each match of a Perl expression. Throws if there is none.
Args matches(const std::string& expression, const std::string& text) {
  return split_lines(run_ok({"bash", "-c", R"(grep -oP -- "$0" <<<"$1")", expression, text}).out);
}

class HelpTest : public TracingTest {
 protected:
  static Args subcommands() {
    const std::string help = shmtrace_ok({"--help"}).out;
    return matches(R"(^  \K[a-z-]+(?=  ))", help.substr(help.find("Subcommands:")));
  }

  /// Like "shmtrace record".
  static Args commands() {
    Args all = {"shmtrace", "shmtrace-collector"};
    for (const std::string& name : subcommands()) all.push_back("shmtrace " + name);
    EXPECT_GE(all.size(), 18U);
    return all;
  }

  static std::string help_of(const std::string& command) {
    return run_ok({"sh", "-c", "\"$0\"/" + command + " --help", installed("bin")}).out;
  }

  /// As man shows it. A warning of groff's fails the test.
  static std::string page(const std::string& name) {
    const Result result =
        run_ok({"groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", installed("share/man/" + name)});
    EXPECT_EQ(result.err, "") << name;
    return result.out;
  }
};

TEST_F(HelpTest, EveryCommandHasAnExampleOfItself) {
  for (const std::string& command : commands()) {
    const std::string help = help_of(command);
    const size_t examples = help.find("\nExamples:\n");
    ASSERT_NE(examples, std::string::npos) << help;
    EXPECT_TRUE(contains(help.substr(examples), command));
  }
}

TEST_F(HelpTest, HelpIsACommandToo) {
  EXPECT_EQ(shmtrace_ok({"help"}).out, help_of("shmtrace"));
  for (const std::string& name : subcommands())
    EXPECT_EQ(shmtrace_ok({"help", name}).out, help_of("shmtrace " + name));
  const Result mistyped = shmtrace({"help", "recrod"});
  EXPECT_EQ(mistyped.status, 2);
  EXPECT_TRUE(contains(mistyped.err, "did you mean 'record'?"));
}

TEST_F(HelpTest, EveryCommandHasAManPageWithItsOptionsAndExamples) {
  for (const std::string& command : commands()) {
    std::string name = command;
    if (const size_t space = name.find(' '); space != std::string::npos) name[space] = '-';
    const std::string help = help_of(command);
    const std::string text = page("man1/" + name + ".1");
    for (const std::string& option : matches("--[a-z-]+", help)) EXPECT_TRUE(contains(text, option));
    for (const std::string& example : matches(R"(^  \K.+)", help.substr(help.find("\nExamples:"))))
      EXPECT_TRUE(contains(text, example));
  }
}

TEST_F(HelpTest, TheMarkersManPageHasEveryMacro) {
  const Args macros =
      matches(R"(^#define \KSHMTRACE_(?!I_)\w+\()", read_file(installed("include/shmtrace/shmtrace.h")));
  EXPECT_GE(macros.size(), 13U);
  const std::string text = page("man3/shmtrace.3");
  for (const std::string& macro : macros) EXPECT_TRUE(contains(text, macro));
}

class CompletionTest : public HelpTest {
 protected:
  static Process start_names() {
    Process names = start("names");
    names.expect_line("ready");
    return names;
  }

  /// Types `keys` at an interactive bash, and returns the words that the line then has. Ctrl-A goes to its
  /// start.
  std::string type(const std::string& keys) const {
    write_file(scratch("bashrc"), "PATH=" + installed("bin") + ":$PATH\nsource " +
                                      installed("share/bash-completion/completions/shmtrace") + "\n");
    Process bash({"setsid", "--wait", "bash", "--rcfile", scratch("bashrc"), "-i"},
                 {.env = {"HOME=" + scratch(), "TERM=dumb", "INPUTRC=/dev/null"}, .directory = scratch()});
    bash.write(keys +
               "\x01"
               "echo \n");
    return split_lines(bash.finish().out).at(0);
  }

  static constexpr const char* kInsertAll = "\x1b*";
};

TEST_F(CompletionTest, CompletesSubcommandsOptionsAndChoices) {
  const std::string all = type(std::string("shmtrace ") + kInsertAll) + " ";
  for (const std::string& name : subcommands()) EXPECT_TRUE(contains(all, " " + name + " "));
  EXPECT_EQ(type("shmtrace recor\t--on-f\tov\t--subb\t"),
            "shmtrace record --on-full overwrite --subbuf-size");
  EXPECT_EQ(type("shmtrace he\tsna\t"), "shmtrace help snapshot");
  EXPECT_EQ(type("shmtrace create --on-full=di\t"), "shmtrace create --on-full=discard");
  EXPECT_EQ(type("shmtrace-collector --rotate-e\t"), "shmtrace-collector --rotate-every");
}

TEST_F(CompletionTest, CompletesMarkersOnEitherSideOfTheirColon) {
  const Process names = start_names();
  EXPECT_EQ(type("shmtrace enable d\tnet:r\t'net:t\t\"db:\t"),
            "shmtrace enable db:query net:rx net:tx db:query");
  EXPECT_EQ(type("shmtrace disable ne\tt\t"), "shmtrace disable net:tx");
  EXPECT_EQ(type("shmtrace record -e db:\t--event=net:r\t"), "shmtrace record -e db:query --event=net:rx");
  EXPECT_EQ(type("shmtrace enable --pid 1 db:\t"), "shmtrace enable --pid 1 db:");
}

TEST_F(CompletionTest, AMarkersNameStaysText) {
  const Process names = start_names();
  for (const char* keys : {"odd\t", "'odd:\t", "odd:\\$\\(t\t"})
    EXPECT_EQ(type(std::string("shmtrace enable ") + keys), "shmtrace enable odd:$(touch owned) \"x\"");
  EXPECT_EQ(type("shmtrace enable \"odd\t\""), "shmtrace enable odd");
  EXPECT_FALSE(exists(scratch("owned")));
}

TEST_F(CompletionTest, CompletesPidsAndSessions) {
  shmtrace_ok({"create", "web:1"});
  shmtrace_ok({"enable", "*"});
  Process names = start_names();
  const std::string pid = names.pid_text();
  EXPECT_EQ(type("shmtrace list --pid \t"), "shmtrace list --pid " + pid);
  EXPECT_EQ(type("shmtrace start web:\t"), "shmtrace start web:1");
  EXPECT_EQ(type("shmtrace-collector -s d\t"), "shmtrace-collector -s default");
  names.stop(SIGKILL);
  EXPECT_EQ(type("shmtrace inspect \t"), "shmtrace inspect " + pid);
}

TEST_F(CompletionTest, CompletesTracesAndTheRecordedCommand) {
  run_ok({"mkdir", scratch("trace")});
  write_file(scratch("trace.txt"), "");
  EXPECT_EQ(type("shmtrace print tr\t"), "shmtrace print trace/");
  EXPECT_EQ(type("shmtrace record -- shmtrace-c\ttrace.\t--on-f\t"),
            "shmtrace record -- shmtrace-collector trace.txt --on-f");
}

class ServiceTest : public TracingTest {
 protected:
  static std::string unit() { return read_file(installed("lib/systemd/system/shmtrace-collector@.service")); }
};

TEST_F(ServiceTest, SystemdAcceptsIt) {
  if (run({"systemd-analyze", "--version"}).status != 0) GTEST_SKIP() << "systemd is not installed";
  // systemd looks for the program only where a system's commands are.
  std::string text = unit();
  text.insert(text.find("ExecStart=") + 10, installed("bin/"));
  write_file(scratch("shmtrace-collector@www-data.service"), text);
  const Result result =
      run({"systemd-analyze", "verify", "--man=no", scratch("shmtrace-collector@www-data.service")});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_FALSE(contains(result.err, "shmtrace"));
}

TEST_F(ServiceTest, SystemdAcceptsTheUnitThatLoadsSessions) {
  if (run({"systemd-analyze", "--version"}).status != 0) GTEST_SKIP() << "systemd is not installed";
  const std::string unit = scratch("shmtrace-sessions@www-data.service");
  run_ok({"sed", "s|^Exec[A-Za-z]*=|&" + installed("bin/") + "|",
          installed("lib/systemd/system/shmtrace-sessions@.service")},
         {.stdout_file = unit});
  const Result result = run({"systemd-analyze", "verify", "--man=no", unit});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_FALSE(contains(result.err, "shmtrace"));
}

TEST_F(ServiceTest, TheUnitsCommandsLoadAFolderAtEachBootAndKeepTheEarlierTrace) {
  const auto run_line = [&](const std::string& key) {
    const std::string to_script = "s/%E/etc/; s/%i/user/; s|^" + key + "=|exec \"$0\"/|p";
    const Result line =
        run_ok({"sed", "-n", to_script, installed("lib/systemd/system/shmtrace-sessions@.service")});
    run_ok({"bash", "-c", line.out, installed("bin")}, {.directory = scratch()});
  };
  run_ok({"mkdir", "-p", scratch("etc/shmtrace/user")});
  write_file(scratch("etc/shmtrace/user/db.toml"), "[[session]]\nname = 'db'\noutput = '" +
                                                       scratch("state/db") +
                                                       "'\n[[session.rule]]\nenable = 'db:*'\n");
  for (size_t boots = 1; boots <= 2; ++boots) {
    run_line("ExecStart");
    run_program("names");
    run_line("ExecStop");
    EXPECT_EQ(list_directory(scratch("state")).size(), boots);
    EXPECT_EQ(read_trace(scratch("state/db")).count("db:query"), 1U);
  }
}

TEST_F(ServiceTest, ItsCommandCollectsAndGoesOnAfterARestart) {
  const std::string to_script = R"(s/%S/./; s/%i/user/; s/%b/boot/; s/^Environment=/export /p;
                                   s/^StateDirectory=/mkdir -p /p; s|^ExecStart=|exec "$0"/|p)";
  const std::string script =
      run_ok({"sed", "-n", to_script, installed("lib/systemd/system/shmtrace-collector@.service")}).out;
  shmtrace_ok({"enable", "db:*"});
  for (const int ending : {SIGKILL, SIGTERM}) {
    Process collector({"bash", "-c", script, installed("bin")}, {.directory = scratch()});
    wait_until([&] { return shmtrace_json({"status"}).at(0)["collector_pid"].integer() == collector.pid(); });
    run_program("names");
    shmtrace_ok({"flush"});
    EXPECT_EQ(collector.stop(ending).status, ending == SIGTERM ? 0 : 128 + SIGKILL);
  }
  EXPECT_EQ(read_trace(scratch("shmtrace/user/boot")).count("db:query"), 2U);
}

}  // namespace
}  // namespace shmtrace::test
