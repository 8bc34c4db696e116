// Measures and pads the cells of a table.
#include "base/table.h"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/printable.h"
#include "base/terminal.h"

namespace shmtrace::base {

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), widths_(columns_.size()) {
  std::vector<std::string> titles(columns_.size());
  for (size_t i = 0; i < titles.size(); ++i) titles[i] = columns_[i].title;
  add_row(std::move(titles));
}

void Table::add_row(std::vector<std::string> cells) {
  if (cells.size() != columns_.size()) throw std::logic_error("a table's row needs one cell for each column");
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = printable(cells[i]);
    widths_[i] = std::max(widths_[i], display_width(cells[i]));
  }
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  std::string text = plain_text();
  const size_t titles = text.find('\n');
  return text.replace(0, titles, paint(STDOUT_FILENO, colour::kBold, text.substr(0, titles)));
}

std::string Table::plain_text() const {
  constexpr size_t kGap = 2;
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    size_t spaces = 0;  // Written only before a cell with text, so that no line ends in them.
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t padding = widths_[i] - display_width(row[i]);
      if (columns_[i].align == kRight) spaces += padding;
      if (!row[i].empty()) text.append(std::exchange(spaces, 0), ' ').append(row[i]);
      spaces += kGap + (columns_[i].align == kLeft ? padding : 0);
    }
    text += '\n';
  }
  return text;
}

}  // namespace shmtrace::base
