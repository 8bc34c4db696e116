// A command's results as named, typed values, from which both its tables and its JSON Lines are made.
//
//   Rows rows(json);
//   Rows::Section& section = rows.section({{"CALLS", "calls", Unit::kCount}, {"NAME", "name"}});
//   for (const Item& item : section.first(items)) section.row().add("name", item.name).add("calls",
//   item.calls); write_output(rows.output());
#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/table.h"

namespace shmtrace::base {

/// How a column shows a number. Text is shown as it is in any column, and only kText is aligned left.
enum class Unit : uint8_t { kText, kNumber, kCount, kDuration, kSize };

struct Column {
  std::string title;
  std::string key;  ///< Names a value of each row. A row that lacks it has an empty cell.
  Unit unit = Unit::kText;
};

/// A value that is already in JSON.
struct Json {
  std::string text;
};

class Row {
 public:
  using Value = std::variant<bool, int64_t, uint64_t, double, std::string, Json>;

  /// Adds a bool, a number, text, Json, a Row as an object, or a vector of Rows as an array. JSON has the
  /// values in the order in which they were added.
  template <class T>
  Row& add(std::string key, const T& value) {
    members_.push_back({std::move(key), value_of(value)});
    return *this;
  }
  /// Adds a value for tables alone. There it takes the place of any earlier value with the same key.
  template <class T>
  Row& show(std::string key, const T& value) {
    shown_.push_back({std::move(key), value_of(value)});
    return *this;
  }
  /// Adds a line below this row, for tables alone. The reference is valid until the next call.
  Row& detail() { return details_.emplace_back(); }

  /// One object, without a newline.
  std::string json() const;
  /// Adds a line for the row, and one for each of its details.
  void add_to(Table& table, const std::vector<Column>& columns) const;

 private:
  struct Member {
    std::string key;
    Value value;
  };

  template <class T>
  static Value value_of(const T& value) {
    if constexpr (std::same_as<T, bool> || std::same_as<T, double> || std::same_as<T, Json>) {
      return value;
    } else if constexpr (std::signed_integral<T>) {
      return int64_t{value};
    } else if constexpr (std::unsigned_integral<T>) {
      return uint64_t{value};
    } else {
      return std::string(value);
    }
  }
  static Value value_of(const Row& object) { return Json{object.json()}; }
  static Value value_of(const std::vector<Row>& objects);
  std::string cell(const Column& column) const;

  std::vector<Member> members_;
  std::vector<Member> shown_;
  std::vector<Row> details_;
};

class Rows {
 public:
  static constexpr size_t kAll = SIZE_MAX;
  /// Where a section appears.
  enum class Use : uint8_t { kBoth, kTextOnly, kJsonOnly };

  /// A table in text, or consecutive lines in JSON.
  class Section {
   public:
    Row& row() { return rows_.emplace_back(); }
    /// The items that should get rows: the first `top` if that was given, or else `usual` in text and all in
    /// JSON. The table ends with a count of the rest.
    template <class Item>
    std::span<const Item> first(const std::vector<Item>& items, size_t usual = kAll) {
      const size_t count = limit(items.size(), usual);
      left_out_ = items.size() - count;
      return std::span(items).first(count);
    }
    /// How many of `count` items should get rows. Unlike first(), it does not mention the rest.
    size_t limit(size_t count, size_t usual = kAll) const;
    Table table() const;

   private:
    friend class Rows;

    bool is_used_ = true;
    bool is_json_ = false;
    size_t top_ = kAll;
    size_t left_out_ = 0;
    std::string paragraph_;
    std::vector<Column> columns_;
    std::deque<Row> rows_;
  };

  explicit Rows(bool json, size_t top = kAll) : is_json_(json), top_(top) {}

  /// The reference stays valid.
  Section& section(std::vector<Column> columns, Use use = Use::kBoth);
  /// Adds lines for text alone. They must end in a newline, and any traced text in them must be escaped.
  void paragraph(std::string lines);

  /// JSON Lines, or else the paragraphs and the tables that have rows, with blank lines between them.
  std::string output() const;

 private:
  bool is_json_;
  size_t top_;
  std::deque<Section> sections_;
};

}  // namespace shmtrace::base
