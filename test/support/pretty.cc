// An event is one line, unless its name has a newline:
//
//   [0000000042] net:rx: stream.packet.context = { pid = 7 }, event.fields = { s = "a\n", v = [ [0] = 8 ] }
#include "test/support/pretty.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace shmtrace::test {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kFields = "event.fields = ";

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  bool at(std::string_view text) const { return rest_.starts_with(text); }

  bool skip(std::string_view text) {
    if (!at(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void expect(std::string_view text) {
    if (!skip(text)) fail();
  }

  /// Returns what comes before `end`, and moves past both.
  std::string_view take_until(std::string_view end) {
    const std::string_view taken = take(rest_.find(end));
    rest_.remove_prefix(end.size());
    return taken;
  }

  template <class Integer>
  Integer take_integer(int base = 10) {
    Integer value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value, base);
    if (error != std::errc()) fail();
    rest_.remove_prefix(size_t(end - rest_.data()));
    return value;
  }

  /// A name may itself contain ": ", so it ends only where a scope, or for want of any the line, does.
  std::string_view take_event_name() {
    for (size_t colon = rest_.find(':'); colon != kNowhere; colon = rest_.find(':', colon + 1)) {
      const std::string_view after = rest_.substr(colon + 1);
      if (after.starts_with(" stream.") || after.starts_with(" event.") || after.starts_with(" \n")) {
        const std::string_view name = take(colon);
        expect(": ");
        return name;
      }
    }
    fail();
  }

  Value take_value() {
    if (skip("\"")) return Value::of_string(take_string());
    if (skip("[")) return take_array();
    if (skip("(")) return take_enumeration();
    if (!at("{")) return take_number();
    std::vector<std::string> keys;
    std::vector<Value> items;
    for (expect("{"); next_member();) {
      keys.emplace_back(take_until(" = "));
      items.push_back(take_value());
    }
    return Value::of_object(std::move(keys), std::move(items));
  }

  /// Moves to a structure's next member, or past its end.
  bool next_member() { return next_item(" }"); }

  /// Calls `visit(name, value)` for each member of each scope before the fields.
  template <class Visit>
  void take_contexts(Visit visit) {
    while (!at_end() && !at(kFields)) {
      for (take_until(" = {"); next_member();) {
        const std::string_view name = take_until(" = ");
        visit(name, take_value());
      }
      skip(", ");
    }
  }

  /// Moves to the fields' structure. Returns false if there is none.
  bool find_fields() {
    take_contexts([](std::string_view, const Value&) {});
    return skip(kFields);
  }

  [[noreturn]] void fail() const {
    throw std::runtime_error("cannot parse babeltrace2's output at: " + std::string(rest_.substr(0, 300)));
  }

 private:
  std::string_view take(size_t size) {
    if (size > rest_.size()) fail();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  bool next_item(std::string_view closing) {
    if (skip(closing)) return false;
    skip(",");
    expect(" ");
    return true;
  }

  Value take_array() {
    std::vector<Value> items;
    while (next_item(" ]")) {
      take_until("] = ");
      items.push_back(take_value());
    }
    return Value::of_array(std::move(items));
  }

  Value take_enumeration() {
    take_until(" : container = ");
    Value number = take_number();
    expect(" )");
    return number;
  }

  Value take_number() {
    if (skip("0x")) return Value::of_unsigned(take_integer<uint64_t>(16));
    size_t size = 0;
    bool whole = true;
    for (; size < rest_.size() && rest_[size] != ',' && rest_[size] != ' '; ++size) {
      whole = whole && ((rest_[size] >= '0' && rest_[size] <= '9') || rest_[size] == '-');
    }
    if (whole && !at("-")) return Value::of_unsigned(take_integer<uint64_t>());
    if (whole && !at("-0")) return Value::of_signed(take_integer<int64_t>());
    double value = 0;
    if (std::from_chars(rest_.data(), rest_.data() + size, value).ptr != rest_.data() + size) fail();
    take(size);
    return Value::of_float(value);
  }

  std::string take_string() {
    std::string text;
    for (char c = take(1)[0]; c != '"'; c = take(1)[0]) text += c == '\\' ? take_escape() : c;
    return text;
  }

  char take_escape() {
    const char c = take(1)[0];
    if (c == 'x') return char(Cursor(take(2)).take_integer<uint8_t>(16));
    const size_t control = std::string_view("abefnrtv").find(c);
    return control == kNowhere ? c : "\a\b\x1b\f\n\r\t\v"[control];
  }

  std::string_view rest_;
};

/// Reads "SECONDS.NANOSECONDS".
int64_t take_time(Cursor& cursor) {
  const auto seconds = cursor.take_integer<int64_t>();
  cursor.expect(".");
  return seconds * 1'000'000'000 + cursor.take_integer<int64_t>();
}

}  // namespace

TraceEvents parse_events(std::string_view out) {
  TraceEvents events;
  events.reserve(size_t(std::count(out.begin(), out.end(), '\n')));
  for (Cursor cursor(out); !cursor.at_end();) {
    TraceEvent& event = events.emplace_back();
    cursor.expect("[");
    event.time = cursor.take_integer<uint64_t>();
    cursor.expect("] ");
    event.name = cursor.take_event_name();
    event.scopes = cursor.take_until("\n");
    Cursor(event.scopes).take_contexts([&](std::string_view name, const Value& value) {
      if (name == "pid" || name == "vpid") event.pid = int32_t(value.integer());
      if (name == "tid" || name == "vtid") event.tid = int32_t(value.integer());
      if (name == "image") event.image = uint32_t(value.integer());
    });
  }
  return events;
}

Loss parse_loss(std::string_view warning, int64_t clock_offset) {
  Cursor cursor(warning);
  Loss loss;
  cursor.expect("WARNING: Tracer discarded ");
  loss.count = cursor.take_integer<uint64_t>();
  cursor.expect(loss.count == 1 ? " event between [" : " events between [");
  loss.begin = uint64_t(take_time(cursor) - clock_offset);
  cursor.expect("] and [");
  loss.end = uint64_t(take_time(cursor) - clock_offset);
  return loss;
}

Value TraceEvent::fields() const {
  Cursor cursor(scopes);
  return cursor.find_fields() ? cursor.take_value() : Value::of_object({}, {});
}

Value TraceEvent::context() const {
  std::vector<std::string> keys;
  std::vector<Value> items;
  Cursor(scopes).take_contexts([&](std::string_view member, Value value) {
    keys.emplace_back(member);
    items.push_back(std::move(value));
  });
  return Value::of_object(std::move(keys), std::move(items));
}

Value TraceEvent::field(std::string_view field_name) const {
  Cursor cursor(scopes);
  if (cursor.find_fields()) {
    for (cursor.expect("{"); cursor.next_member(); cursor.take_value()) {
      if (cursor.take_until(" = ") == field_name) return cursor.take_value();
    }
  }
  throw std::runtime_error("there is no field '" + std::string(field_name) + "' in " + name + ": " + scopes);
}

}  // namespace shmtrace::test
