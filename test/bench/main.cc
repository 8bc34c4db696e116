// ./dev bench [--json] [ROW]...  Runs from its runfiles directory.
// A missed target is a result. Only a row that could not be measured makes the exit status 1.

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string_view>

#include "test/bench/process.h"
#include "test/bench/rows.h"

int main(int argc, char** argv) {
  using namespace shmtrace::test;

  bool json = false;
  std::vector<Row> rows;
  for (const std::string_view word : std::vector<std::string_view>(argv + 1, argv + argc)) {
    const auto named =
        std::find_if(all_rows().begin(), all_rows().end(), [&](const Row& row) { return row.name == word; });
    if (named != all_rows().end()) {
      rows.push_back(*named);
    } else if (word == "--json") {
      json = true;
    } else {
      std::fprintf(stderr,
                   "bench: no row or option '%s'\nusage: ./dev bench [--json] [ROW]...\nrows:", word.data());
      for (const Row& row : all_rows()) std::fprintf(stderr, " %s", row.name);
      std::fputc('\n', stderr);
      return 2;
    }
  }
  if (rows.empty()) rows = all_rows();

  unwind_on_signals();
  if (!json) print_heading();
  int status = 0;
  for (const Row& row : rows) {
    std::fflush(stdout);
    try {
      for (const Figure& figure : row.measure()) (json ? print_json : print_line)(row.name, figure);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "bench: %s: %s\n", row.name, error.what());
      status = 1;
    }
    if (was_interrupted()) return 1;
  }
  return status;
}
