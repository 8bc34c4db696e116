// The manual is true: its code compiles, its commands exist and run, and its links lead somewhere.
// docs/contributing.md says what is taken from a page.

#include <algorithm>
#include <set>

#include "test/docs/page.h"
#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class DocsTest : public TracingTest {
 protected:
  static std::string manual(const std::string& name) { return installed("share/doc/shmtrace/" + name); }
  static Page page(const std::string& name) { return {name, read_file(manual(name))}; }

  static std::vector<Page> pages() {
    std::vector<Page> all = {page("README.md")};
    for (const std::string& name : list_directory(manual("docs"))) {
      if (name.ends_with(".md")) all.push_back(page("docs/" + name));
    }
    return all;
  }

  /// Gives a page a folder of its own, with the files that its blocks stand for.
  void enter(const Page& source) {
    folder_ = scratch(std::to_string(++folders_));
    run_ok({"mkdir", folder_});
    for (const Block& block : source.blocks) save(block);
  }
  void save(const Block& block) const {
    if (!block.file_name().empty()) write_file(folder_ + "/" + block.file_name(), block.text);
  }

  /// As in the shell of a user who has installed shmtrace. All that it prints is in `out`.
  Result shell(const std::string& line, const Args& wrapper = {}) const {
    const Args env = {"PATH=" + installed("bin") + ":/usr/bin:/bin",
                      "PKG_CONFIG_PATH=" + installed("lib/pkgconfig")};
    return run(concat(wrapper, {"bash", "-ec", "exec 2>&1\n" + line}), {.env = env, .directory = folder_});
  }

  /// A block with no name may be declarations or statements.
  Result compile(const Block& block) const {
    const std::string compiler =
        std::string(block.language == "c" ? "gcc -xc -std=gnu11" : "g++ -xc++ -std=c++17") +
        " -fsyntax-only -Wall -Wextra -Werror -Wno-unused -Wno-unused-parameter -I. -I" +
        installed("include") + " -I" + installed("include") + "/shmtrace-lttng" + " ";
    save(block);
    if (!block.file_name().empty()) return shell(compiler + "/dev/null -include " + block.file_name());
    std::string directives = "#include \"" + runfile("test/docs/given.h") + "\"\n";
    std::string statements;
    for (const std::string& line : split_lines(block.text))
      (line.starts_with('#') ? directives : statements) += line + "\n";
    write_file(folder_ + "/statements", directives + "void sample(void) {\n" + statements + "}\n");
    write_file(folder_ + "/declarations", "#include \"" + runfile("test/docs/given.h") + "\"\n" + block.text);
    return shell(compiler + "statements || " + compiler + "declarations");
  }

  /// Each command must succeed, and print the lines shown below it in their order. Returns how many ran.
  size_t run_commands(const Block& block) const {
    size_t count = 0;
    for (const ShellCommand& command : block.commands()) {
      if (is_set_up(command.line)) continue;
      ++count;
      const Result result = shell(command.line);
      EXPECT_EQ(result.status, 0) << block.place << ": " << command.line << result;
      Args printed = split_lines(result.out);
      for (std::string& line : printed) line = steady_part(line);
      auto next = printed.begin();
      for (const std::string& line : command.output) {
        if (steady_part(line).find_first_not_of("# ") == std::string::npos) continue;
        next = std::find(next, printed.end(), steady_part(line));
        if (next++ != printed.end()) continue;
        ADD_FAILURE() << block.place << ": " << command.line << " does not print: " << line << result;
        break;
      }
    }
    return count;
  }

  /// Building and installing shmtrace, which `./dev release-test` covers.
  static bool is_set_up(const std::string& line) {
    const Args starts = {"./dev ", "sudo ", "apt", "dpkg ", "git ", "export PATH="};
    return std::any_of(starts.begin(), starts.end(),
                       [&](const std::string& start) { return line.starts_with(start); });
  }

  /// What is wrong with the shmtrace and ./dev commands in a line.
  static std::string mistakes_in(const std::string& line) {
    static const std::set<std::string> known = known_words();
    std::string mistakes;
    for (Args words : simple_commands(line)) {
      while (!words.empty() && (words[0] == "sudo" || words[0].find('=') != std::string::npos))
        words.erase(words.begin());
      if (words.empty() || !known.contains(words[0])) continue;
      std::string path = words[0];
      for (size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
        std::string word = words[i].substr(0, words[i].find_first_of("=]"));
        if (word.starts_with('[')) word.erase(0, 1);
        const bool is_option =
            word.size() > 1 && word[0] == '-' && std::isdigit(word[1]) == 0 && words[0] != "./dev";
        const bool is_subcommand = i == 1 && path != "shmtrace-collector" && std::islower(word[0]) != 0;
        std::string both = path;
        both.append(" ").append(word);
        if ((is_option || is_subcommand) && !known.contains(both)) mistakes += "there is no '" + both + "'. ";
        if (is_subcommand) path = both;
      }
    }
    return mistakes;
  }

  /// The rows of `--describe`, in columns.
  static std::vector<Args> definitions() {
    std::vector<Args> rows;
    for (const char* tool : {"bin/shmtrace", "bin/shmtrace-collector"}) {
      for (std::string row : split_lines(run_ok({installed(tool), "--describe"}).out)) {
        std::replace(row.begin(), row.end(), '\t', '\n');
        rows.push_back(split_lines(row));
      }
    }
    return rows;
  }

 private:
  // Like "shmtrace", "shmtrace record" and "shmtrace record -o".
  static std::set<std::string> known_words() {
    std::set<std::string> known = {"./dev", "shmtrace --describe"};
    for (const Args& row : definitions()) {
      known.insert(row[1]);
      if (row[0] != "option") continue;
      for (const std::string& name : split_words(row[2], ",")) known.insert(row[1] + " " + name);
    }
    for (const std::string& line : split_lines(run_ok({runfile("dev"), "help"}).out)) {
      if (line.starts_with("  ")) known.insert("./dev " + simple_commands(line).at(0).at(0));
    }
    return known;
  }

  std::string folder_;
  int folders_ = 0;
};

TEST_F(DocsTest, EveryCodeSampleCompiles) {
  size_t samples = 0;
  for (const Page& source : pages()) {
    enter(source);
    for (const Block& block : source.blocks) {
      if (!block.is_code()) continue;
      const Result result = compile(block);
      EXPECT_EQ(result.status, 0) << block.place << "; test/docs/given.h declares what fragments use"
                                  << result;
      ++samples;
    }
  }
  EXPECT_GE(samples, 7U);
  EXPECT_NE(compile({"", "c", "SHMTRACE_EVENT(\"a:b\", undeclared);\n"}).status, 0);
}

TEST_F(DocsTest, TheReadmesCommandsRunAndPrintWhatItShows) {
  const Page readme = page("README.md");
  enter(readme);
  size_t commands = 0;
  for (const Block& block : readme.blocks) {
    save(block);
    commands += run_commands(block);
  }
  EXPECT_GE(commands, 3U);

  Process waiter = start("waiter", {}, {.env = {"SHMTRACE_ENABLE=*"}});
  waiter.expect_line("ready");
  size_t in_tables = 0;
  for (auto [place, line, in_table] : readme.quotations) {
    const bool is_command =
        line.starts_with("shmtrace ") || (line.starts_with("SHMTRACE_") && line.ends_with("./app"));
    if (!in_table || !is_command) continue;
    ++in_tables;
    if (const size_t at = line.find("PID"); at != std::string::npos) line.replace(at, 3, waiter.pid_text());
    // These go on until they are interrupted.
    const bool waits = line.find("--duration") != std::string::npos || line.starts_with("shmtrace trigger") ||
                       line.starts_with("shmtrace top") || line.starts_with("shmtrace record --pid");
    shell("rm -rf trace-2*");  // The default name of a trace changes only once a second.
    const Result result = waits ? shell("exec " + line, {"timeout", "--signal=INT", "1"}) : shell(line);
    EXPECT_TRUE(result.status == 0 || (waits && result.status == 124)) << place << ": " << line << result;
  }
  EXPECT_GE(in_tables, 10U);
}

TEST_F(DocsTest, TheTutorialsCommandsRunAndPrintWhatItShows) {
  const Page tutorial = page("docs/tutorial.md");
  const std::string server = read_file(manual("docs/examples/server.c"));
  enter(tutorial);
  ASSERT_EQ(shell("cp '" + manual("docs/examples/server.c") + "' .").status, 0);
  size_t commands = 0;
  for (const Block& block : tutorial.blocks) {
    commands += run_commands(block);
    if (!block.is_code()) continue;
    for (const std::string& line : split_lines(block.text))
      EXPECT_TRUE(contains(server, line)) << block.place;
  }
  EXPECT_GE(commands, 12U);
}

TEST_F(DocsTest, CommandsThatFollowAProgramAndNameItsFileRun) {
  size_t commands = 0;
  for (const Page& source : pages()) {
    if (source.name == "README.md") continue;
    for (size_t i = 1; i < source.blocks.size(); ++i) {
      const Block& sample = source.blocks[i - 1];
      if (!sample.is_program() || source.blocks[i].text.find(sample.file_name()) == std::string::npos)
        continue;
      enter(source);
      save(sample);
      commands += run_commands(source.blocks[i]);
    }
  }
  EXPECT_GE(commands, 4U);
}

TEST_F(DocsTest, EveryCommandAndOptionInTheManualAndTheHelpExists) {
  for (const Page& source : pages()) {
    for (const Block& block : source.blocks) {
      for (const ShellCommand& command : block.commands())
        EXPECT_EQ(mistakes_in(command.line), "") << block.place;
    }
    for (const Quotation& quotation : source.quotations)
      EXPECT_EQ(mistakes_in(quotation.text), "") << quotation.place;
  }
  for (const Args& row : definitions())
    EXPECT_EQ(row[0] == "example" ? mistakes_in(row[2]) : "", "") << row[1];
  EXPECT_EQ(mistakes_in("A=1 shmtrace list --al; shmtrace lst | ./dev tset"),
            "there is no 'shmtrace list --al'. there is no 'shmtrace lst'. there is no './dev tset'. ");
}

TEST_F(DocsTest, EveryLinkWithinTheManualLeadsToItsPageAndHeading) {
  size_t headings = 0;
  for (const Page& source : pages()) {
    for (const std::string& link : source.links) {
      const size_t mark = std::min(link.find('#'), link.size());
      const std::string file =
          mark == 0 ? source.name : source.name.substr(0, source.name.find('/') + 1) + link.substr(0, mark);
      if (link.find("://") != std::string::npos) continue;
      if (!file.ends_with(".md") && file.find("images/") == std::string::npos) continue;
      if (!exists(manual(file))) {
        ADD_FAILURE() << source.name << " links to " << link << ", which is missing";
      } else if (mark < link.size()) {
        ++headings;
        const Args anchors = page(file).anchors;
        EXPECT_NE(std::count(anchors.begin(), anchors.end(), link.substr(mark + 1)), 0)
            << source.name << ": " << link;
      }
    }
  }
  EXPECT_GE(headings, 10U);
}

}  // namespace
}  // namespace shmtrace::test
