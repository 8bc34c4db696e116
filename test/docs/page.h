// The parts of a Markdown page that can be checked.
#pragma once

#include <string>
#include <vector>

#include "test/support/process.h"

namespace shmtrace::test {

struct ShellCommand {
  std::string line;
  Args output{};  ///< What a transcript shows below it.
};

/// A fenced block.
struct Block {
  std::string place;  ///< Like "docs/markers.md:12".
  std::string language;
  std::string text{};

  bool is_code() const { return language == "c" || language == "cpp" || language == "c++"; }
  bool is_program() const { return is_code() && text.find("int main(") != std::string::npos; }
  /// The name in a comment on its first line, such as `// tp.h`; else app.c or app.cc for a program; else
  /// empty.
  std::string file_name() const;
  /// The lines of an `sh` block, or those after `$ ` in any other.
  std::vector<ShellCommand> commands() const;
};

/// Text between backquotes.
struct Quotation {
  std::string place;
  std::string text;
  bool in_table;
};

struct Page {
  Page(const std::string& path, const std::string& markdown);

  std::string name;
  std::vector<Block> blocks;
  std::vector<Quotation> quotations;
  Args links;
  Args anchors;  ///< Of the headings, as GitHub makes them.
};

/// The words of each simple command in a line of shell, without quotes and comments.
std::vector<Args> simple_commands(const std::string& line);

/// A line of output without what varies from run to run: spacing, and numbers other than fields and counts of
/// events.
std::string steady_part(const std::string& line);

}  // namespace shmtrace::test
