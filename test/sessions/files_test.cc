// `save`, `load` and `unload`.

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

class SessionFileTest : public SessionFixture {
 protected:
  std::string file(const std::string& text, const std::string& name = "web.toml") const {
    write_file(scratch(name), text);
    chmod(scratch(name).c_str(), 0644);
    return scratch(name);
  }

  static constexpr const char* kWeb =
      "[[session]]\nname = \"web\"\noutput = \"données\"\n\n[[session.rule]]\nenable = \"net:rx\"\nfilter = "
      "\"n > 1\"\n";
};

TEST_F(SessionFileTest, EverySettingRuleAndFilterSurvivesAndPythonReadsTheFile) {
  const std::string filter = R"(path == "/tmp/\*é'*"  ||	n&1)";
  const std::string command = "echo \"$SHMTRACE_TRACE\" 'a\\b' >> done\ntrue";
  shmtrace_ok(
      {"create",    "web",  "-o",         "trace", "--rotate-size", "1000000", "--rotate-every", "90s",
       "--keep",    "3",    "--on-chunk", command, "--subbuf-size", "64K",     "--num-subbuf",   "7",
       "--on-full", "wait", "--context",  "cpu"},
      {.directory = scratch()});
  shmtrace_ok({"enable", "-s", "web", "io:*", "--filter", filter, "--sample", "2", "--level", "debug"});
  shmtrace_ok({"disable", "-s", "web", "io:idle"});
  shmtrace_ok({"start", "web"});
  shmtrace_ok({"create", "idle"});
  EXPECT_EQ(status("web")["rules"].at(0)["filter"].string(), filter);
  EXPECT_TRUE(contains(shmtrace_ok({"status"}).out, R"(filter: path == "/tmp/\*é'*"  ||)"));
  shmtrace_ok({"save", "-o", scratch("all.toml")});

  const Value read =
      parse_json(run_ok({"python3", "-c",
                         "import json, sys, tomllib; print(json.dumps(tomllib.load(open(sys.argv[1], 'rb')), "
                         "sort_keys=True))",
                         scratch("all.toml")})
                     .out);
  EXPECT_EQ(
      read["session"].at(0).text(),
      "{context: \"cpu\", keep: 3, name: \"web\", num-subbuf: 7, on-chunk: \"" + command +
          "\", on-chunk-directory: \"" + scratch() + "\", on-full: \"wait\", output: \"" + scratch("trace") +
          "\", rotate-every: \"90s\", rotate-size: \"1000000\", rule: [{enable: \"io:*\", filter: \"" +
          filter +
          "\", level: \"debug\", sample: 2}, {disable: \"io:idle\"}], started: true, subbuf-size: \"64K\"}");
  EXPECT_FALSE(read["session"].at(1)["started"].boolean());
  EXPECT_FALSE(contains(shmtrace_ok({"save", "idle"}).out, "web"));

  shmtrace_ok({"unload", scratch("all.toml")});
  EXPECT_EQ(shmtrace_json({"status"}).size(), 0U);
  shmtrace_ok({"load", scratch("all.toml")});
  EXPECT_EQ(shmtrace_ok({"save"}).out, read_file(scratch("all.toml")));
  run_program("puppet", {"read 8"});
  shmtrace_ok({"destroy", "web"});
  EXPECT_EQ(read_trace(scratch("trace")).values("io:*", "n"), (Numbers{1, 5}));
  EXPECT_TRUE(contains(read_file(scratch("done")), scratch("trace/chunk-000001") + " a"));
}

TEST_F(SessionFileTest, FileAsWindowsSavesItReadsTheSameAndAnEarlierTraceIsMovedAside) {
  std::string windows = "\xef\xbb\xbf# Réglages\r\n";
  for (const std::string& line : split_lines(kWeb)) windows += line + "\r\n";
  int n = 1;
  for (const std::string& text : {std::string(kWeb), windows}) {
    const Result loaded = shmtrace_ok({"load", file(text)});
    EXPECT_EQ(bool(contains(loaded.err, "moved the earlier trace to " + scratch("données-20"))), n != 1);
    EXPECT_TRUE(fails(shmtrace({"load", scratch("web.toml")}), 1, "session 'web' exists"));
    run_program("puppet", {"emit 0", "emit " + std::to_string(++n)});
    shmtrace_ok({"destroy", "web"});
  }
  const Args names = list_directory(scratch());
  ASSERT_EQ(names.size(), 3U);
  EXPECT_EQ(read_trace(scratch(names[0])).values("net:*", "n"), Numbers{3});
  EXPECT_EQ(read_trace(scratch(names[1])).values("net:*", "n"), Numbers{2});
}

TEST_F(SessionFileTest, BadFileNamesItsLineAndChangesNothing) {
  const std::string second = "[[session]]\nname = \"b\"\n";
  const std::string rule = second + "[[session.rule]]\n";
  const std::pair<std::string, std::string> mistakes[] = {
      {"[[session]\n", "8: this is not TOML"},
      {"\n\n# caf\xe9\n", "10: this is not TOML in UTF-8"},
      {"[[session]]\n", "8: this session has no name"},
      {"[[session]]\nname = \"web\"\n", "8: this session has the same name as the one at"},
      {"[[session]]\nname = \"a b\"\n", "9: name: a session's name is"},
      {second + "rotate_size = 1\n",
       "10: rotate_size: there is no such key here; did you mean 'rotate-size'?"},
      {second + "started = \"no\"\n", "10: started: give true or false"},
      {second + "rotate-every = 5\n", "10: rotate-every: "},
      {second + "subbuf-size = \"1K\"\n", "10: subbuf-size: --subbuf-size must be from"},
      {second + "rotate-size = \"1M\"\n", "8: rotation needs an output"},
      {second + "output = \"net://host\"\n", "10: output: the output 'net://host' is a URL"},
      {second + "[session.rule]\nenable = \"*\"\n", "10: rule: start each with the line [[session.rule]]"},
      {rule + "filter = \"n\"\n", "10: this rule has neither"},
      {rule + "enable = \"*\"\nfilter = \"n =\"\n", "12: filter: bad filter at column 3"},
      {rule + "enable = \"*\"\nlevel = \"loud\"\n", "12: level: there is no level 'loud'"},
      {rule + "enable = \"*\"\npid = 2147483647\n", "10: there is no process"},
      {second + "output = \"/proc/none\"\n", "8: "},
      {second + "output = \".\"\n", "8: '" + scratch() + "/.' is not empty"}};
  record_ok({}, {program("puppet"), "emit 5"});
  const std::string earlier = list_directory(scratch()).at(0);
  ASSERT_EQ(rename(scratch(earlier).c_str(), scratch("données").c_str()), 0);
  for (const auto& [text, message] : mistakes) {
    const Result result = shmtrace({"load", file(kWeb + text)});
    EXPECT_NE(result.status, 0) << text;
    EXPECT_TRUE(contains(result.err, "web.toml:" + message));
    EXPECT_EQ(shmtrace_json({"status"}).size(), 0U) << text;
    EXPECT_EQ(list_directory(scratch()), (Args{"données", "web.toml"})) << text;
  }
  EXPECT_EQ(read_trace(scratch("données")).values("net:rx", "n"), Numbers{5});
}

TEST_F(SessionFileTest, CommandIsNotTakenFromAFileThatOthersCanWrite) {
  const std::string text =
      "[[session]]\nname = \"web\"\noutput = \"" + scratch("trace") + "\"\non-chunk = \"true\"\n";
  for (const mode_t mode : {0664, 0646}) {
    chmod(file(text).c_str(), mode);
    EXPECT_TRUE(fails(shmtrace({"load", scratch("web.toml")}), 2,
                      "web.toml:4: on-chunk: a command is not run from this file"));
  }
  if (geteuid() == 0) {
    ASSERT_EQ(chown(file(text, "theirs.toml").c_str(), kNobody, kNobody), 0);
    EXPECT_TRUE(fails(shmtrace({"load", scratch("theirs.toml")}), 2, "another user owns it"));
  }
  const std::string shared = shm_dir() + "/web.toml";
  write_file(shared, text);
  chmod(shared.c_str(), 0600);
  EXPECT_TRUE(fails(shmtrace({"load", shared}), 2, "traced programs can write to its directory"));
  EXPECT_FALSE(exists(scratch("trace")));
  chmod(file(kWeb).c_str(), 0666);
  shmtrace_ok({"load", scratch("web.toml")});
}

TEST_F(SessionFileTest, CommandStaysInItsDirectoryAndIsNotMovedToOneThatOthersCanWrite) {
  mkdir(scratch("open").c_str(), 0700);
  chmod(scratch("open").c_str(), 01777);
  shmtrace_ok({"create", "web", "-o", "trace", "--on-chunk", "touch sent"}, {.directory = scratch()});
  shmtrace_ok({"save", "-o", scratch("open/web.toml")});
  shmtrace_ok({"destroy", "web"});
  unlink(scratch("sent").c_str());
  shmtrace_ok({"load", scratch("open/web.toml")});
  shmtrace_ok({"rotate", "web"});
  shmtrace_ok({"destroy", "web"});
  EXPECT_TRUE(exists(scratch("sent")));
  const std::string text = "[[session]]\nname = 'web'\noutput = 'trace'\non-chunk = './send'\n";
  EXPECT_TRUE(fails(shmtrace({"load", file(text, "open/web.toml")}), 2, "where other users can write"));
  EXPECT_TRUE(fails(shmtrace({"load", file(text + "on-chunk-directory = 'none'\n")}), 1,
                    "cannot run the command in '" + scratch("none")));
}

TEST_F(SessionFileTest, LoadNamesTheEarlierTracesChunksThatWereNeverSent) {
  const std::string path = file("[[session]]\nname = 'web'\noutput = 'trace'\non-chunk = 'test -e online'\n");
  shmtrace_ok({"load", path});
  shmtrace_ok({"rotate", "web"});
  shmtrace_ok({"unload", path});
  write_file(scratch("online"), "");
  EXPECT_TRUE(
      contains(shmtrace_ok({"load", path}).err, "never succeeded for 1 of the earlier trace's chunks"));
  shmtrace_ok({"rotate", "web"});
  shmtrace_ok({"unload", path});
  EXPECT_FALSE(contains(shmtrace_ok({"load", path}).err, "warning"));
}

TEST_F(SessionFileTest, CommandIsNeverInTheSharedDirectorySoItEndsWithItsCollector) {
  shmtrace_ok({"create", "web", "-o", scratch("trace"), "--on-chunk", "echo unmistakable"});
  EXPECT_TRUE(contains(shmtrace_ok({"save"}).out, "unmistakable"));
  EXPECT_EQ(run({"grep", "-rq", "unmistakable", shm_dir()}).status, 1);
  kill(static_cast<pid_t>(status("web")["collector_pid"].integer()), SIGKILL);
  wait_until([&] { return status("web")["collector"].string() == "died"; });
  EXPECT_TRUE(fails(shmtrace({"save"}), 1, "only its collector knows the command"));
}

TEST_F(SessionFileTest, SaveFailsOnAReleasedRuleUntilItIsGivenAgain) {
  run_ok({"tar", "-x", "--no-same-owner", "-f", runfile("test/compat/released/inputs.tar.xz"), "-C",
          shm_dir(), "./control"});
  EXPECT_TRUE(fails(shmtrace({"save", "kept", "-o", file("old")}), 1,
                    "'tour:n' is from release 0.1, which did not keep the filter's text"));
  EXPECT_EQ(read_file(scratch("web.toml")), "old");
  EXPECT_TRUE(contains(shmtrace_ok({"status", "kept"}).out, "filter: its text was not kept"));
  shmtrace_ok({"enable", "-s", "kept", "tour:n", "--filter", "n >= 10"});
  EXPECT_TRUE(contains(shmtrace_ok({"save", "kept"}).out, "filter = \"n >= 10\"\n"));
}

TEST_F(SessionFileTest, FolderMayHaveManyFilesAndEachRuleKeepsItsOwnFilter) {
  std::string many = "[[session]]\nname = \"many\"\n";
  for (int i = 0; i < 200; ++i)
    many += "[[session.rule]]\nenable = [\"m:" + std::to_string(i) +
            "\"]\nfilter = \"n == " + std::to_string(i) + "\"\n";
  file(many, "many.toml");
  file(kWeb);
  file("not a session", "README");
  shmtrace_ok({"load", scratch()});
  const Value rules = status("many")["rules"];
  for (size_t i = 0; i < 200; ++i) ASSERT_EQ(rules.at(i)["filter"].string(), "n == " + std::to_string(i));
  EXPECT_EQ(status("web")["state"].string(), "started");
}

}  // namespace
}  // namespace shmtrace::test
