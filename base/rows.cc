// Writes Rows as tables or as JSON Lines.
#include "base/rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_line.h"
#include "base/units.h"

namespace shmtrace::base {
namespace {

struct CellWriter {
  Unit unit;

  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(const Json& json) const { return json.text; }
  std::string operator()(uint64_t number) const {
    if (unit == Unit::kCount) return format_count(number);
    if (unit == Unit::kDuration) return format_duration(number);
    return unit == Unit::kSize ? format_size(number) : fmt::format("{}", number);
  }
  std::string operator()(const auto& other) const { return fmt::format("{}", other); }
};

struct JsonWriter {
  std::string& out;

  void operator()(const Json& json) const { out += json.text; }
  void operator()(const auto& value) const { append_json(out, value); }
};

}  // namespace

Row::Value Row::value_of(const std::vector<Row>& objects) {
  Json array;
  append_json_array(array.text, objects, [&](const Row& object) { array.text += object.json(); });
  return array;
}

std::string Row::json() const {
  std::string out;
  JsonLine object(out);
  for (const Member& member : members_) std::visit(JsonWriter{object.key(member.key)}, member.value);
  object.close();
  return out;
}

std::string Row::cell(const Column& column) const {
  for (const std::vector<Member>* members : {&shown_, &members_}) {
    const auto found = std::ranges::find(members->rbegin(), members->rend(), column.key, &Member::key);
    if (found != members->rend()) return std::visit(CellWriter{column.unit}, found->value);
  }
  return "";
}

void Row::add_to(Table& table, const std::vector<Column>& columns) const {
  std::vector<std::string> cells;
  cells.reserve(columns.size());
  for (const Column& column : columns) cells.push_back(cell(column));
  table.add_row(std::move(cells));
  for (const Row& detail : details_) detail.add_to(table, columns);
}

size_t Rows::Section::limit(size_t count, size_t usual) const {
  return is_used_ ? std::min(count, is_json_ || top_ != kAll ? top_ : usual) : 0;
}

Table Rows::Section::table() const {
  std::vector<Table::Column> titles;
  titles.reserve(columns_.size());
  for (const Column& column : columns_)
    titles.push_back({column.title, column.unit == Unit::kText ? Table::kLeft : Table::kRight});
  Table table(titles);
  for (const Row& row : rows_) row.add_to(table, columns_);
  if (left_out_ != 0)
    Row()
        .show(columns_.back().key, fmt::format("({} more)", format_count(left_out_)))
        .add_to(table, columns_);
  return table;
}

Rows::Section& Rows::section(std::vector<Column> columns, Use use) {
  Section& section = sections_.emplace_back();
  section.is_used_ = use != (is_json_ ? Use::kTextOnly : Use::kJsonOnly);
  section.is_json_ = is_json_;
  section.top_ = top_;
  section.columns_ = std::move(columns);
  return section;
}

void Rows::paragraph(std::string lines) { section({}, Use::kTextOnly).paragraph_ = std::move(lines); }

std::string Rows::output() const {
  std::string out;
  for (const Section& section : sections_) {
    if (!section.is_used_ || (section.rows_.empty() && section.paragraph_.empty())) continue;
    if (is_json_) {
      for (const Row& row : section.rows_) out.append(row.json()) += '\n';
    } else {
      if (!out.empty()) out += '\n';
      out += section.rows_.empty() ? section.paragraph_ : section.table().text();
    }
  }
  return out;
}

}  // namespace shmtrace::base
