// Text in aligned columns.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shmtrace::base {

class Table {
 public:
  enum Align : uint8_t { kLeft, kRight };
  struct Column {
    std::string title;
    Align align = kLeft;
  };

  /// For example `Table table({{"PID", Table::kRight}, {"NAME"}})`.
  explicit Table(std::vector<Column> columns);

  /// Takes one cell for each column. Control characters are escaped, so cells may hold traced text.
  void add_row(std::vector<std::string> cells);
  bool empty() const { return rows_.size() == 1; }

  /// The titles and then the rows, each line ending in a newline.
  std::string plain_text() const;
  /// The same for standard output: with bold titles, if that wants colour.
  std::string text() const;

 private:
  std::vector<Column> columns_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace shmtrace::base
