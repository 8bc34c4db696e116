// ./dev bench [--json] [all | ROW...]  Runs from its runfiles directory.
// A missed target is a result. Only a row that could not be measured makes the exit status 1.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string_view>

#include "test/bench/noise.h"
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
    } else if (word == "all") {
      rows = all_rows();
    } else if (word == "--json") {
      json = true;
    } else {
      std::fprintf(stderr, "bench: no row or option '%s'\nusage: ./dev bench [--json] [all | ROW...]\nrows:",
                   word.data());
      for (const Row& row : all_rows()) std::fprintf(stderr, " %s", row.name);
      std::fputc('\n', stderr);
      return 2;
    }
  }
  if (rows.empty()) std::ranges::copy_if(all_rows(), std::back_inserter(rows), &Row::is_default);

  unwind_on_signals();
  if (!json) print_heading();
  int status = 0;
  std::string noisy_rows;
  for (const Row& row : rows) {
    std::fflush(stdout);
    try {
      const double before = machine_slowdown();
      const std::vector<Figure> figures = row.measure();
      // Otherwise the kernel's writing of this row's traces would count as noise, and disturb the next row.
      sync();
      const bool is_noisy = std::max(before, machine_slowdown()) > kTolerableSlowdown;
      if (is_noisy) noisy_rows += std::string(" ") + row.name;
      for (const Figure& figure : figures) (json ? print_json : print_line)(row.name, figure, is_noisy);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "bench: %s: %s\n", row.name, error.what());
      status = 1;
    }
    if (was_interrupted()) return 1;
  }
  std::fflush(stdout);
  if (!noisy_rows.empty()) {
    std::fprintf(stderr,
                 "bench: the machine was too noisy to judge some rows; when it is idle, run: ./dev bench%s\n",
                 noisy_rows.c_str());
  }
  return status;
}
