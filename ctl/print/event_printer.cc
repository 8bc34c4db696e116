#include "ctl/print/event_printer.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>

#include "ctl/print/escape.h"
#include "ctl/print/field_format.h"
#include "ctl/print/json_line.h"
#include "ctl/print/number.h"
#include "ctl/print/printf_message.h"

namespace shmtrace::ctl {
namespace {

using collector::Event;
using collector::Gap;
using shm::MarkerKind;

constexpr size_t kBufferBytes = size_t{64} * 1024;
constexpr std::string_view kGapName = "shmtrace:lost";
constexpr uint64_t kSecond = 1'000'000'000;

// The columns of text. A value that is too wide pushes the rest to the right.
constexpr size_t kSecondsWidth = 7;
constexpr size_t kIdWidth = 7;
constexpr size_t kDurationWidth = 10;
constexpr size_t kNameWidth = 28;
constexpr size_t kMaxIndentDepth = 32;

/// Calls can be told apart deeper than the indent goes. Spans that deep are ones that never end.
void indent(std::string& out, size_t depth, bool is_call) {
  if (depth != 0) out.append(2 * std::min(depth, kMaxIndentDepth), ' ');
  if (is_call && depth > kMaxIndentDepth) {
    append_number(out += '[', depth);
    out += "] ";
  }
}

/// Pads what was appended since `start` on its right.
void pad(std::string& out, size_t start, size_t width) {
  out.append(width - std::min(width, out.size() - start), ' ');
}

constexpr auto kDigitPairs = [] {
  std::array<std::array<char, 2>, 100> pairs{};
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {char('0' + i / 10), char('0' + i % 10)};
  return pairs;
}();

/// The members that every row has, up to the opening of `fields`. Their keys skip the escaping, for speed.
JsonLine start_json_line(std::string& out, uint64_t time, collector::Origin origin, std::string_view kind,
                         std::string_view name) {
  JsonLine line(out);
  append_number(out += R"("time":)", time);
  append_number(out += R"(,"pid":)", origin.pid);
  append_number(out += R"(,"tid":)", origin.tid);
  append_json_string(out.append(R"(,"kind":")").append(kind).append(R"(","name":)"), name);
  out += R"(,"fields":{)";
  return line;
}

/// Builds the start of a line from right to left, which aligns numbers without measuring them.
class Columns {
 public:
  Columns() { text_.fill(' '); }

  std::string_view text() const { return {text_.data() + start_, text_.size() - start_}; }

  void put(std::string_view text) { std::copy(text.begin(), text.end(), &text_[start_ -= text.size()]); }

  void put(uint64_t number, size_t least_digits = 1) {
    char* at = &text_[start_];
    const char* stop = at - least_digits;
    for (; number >= 10; number /= 100) at = std::copy_n(kDigitPairs[number % 100].data(), 2, at - 2) - 2;
    if (number != 0) *--at = char('0' + number);
    while (at > stop) *--at = '0';
    start_ = size_t(at - text_.data());
  }

  void put_id(int32_t id) {
    put(uint64_t(std::abs(int64_t{id})));
    if (id < 0) put("-");
  }

  void put_duration(uint64_t ns) {
    if (ns < 1000) {
      put(" ns");
      put(ns);
      return;
    }
    constexpr std::array<std::string_view, 3> kUnits = {" us", " ms", " s "};
    size_t unit = 0;
    for (; ns >= 1'000'000 && unit + 1 < kUnits.size(); ++unit) ns /= 1000;
    put(kUnits[unit]);
    put(ns % 1000, 3);
    put(".");
    put(ns / 1000);
  }

  /// Pads what was put since the last call to `width`, and leaves a space before it.
  void end_column(size_t width) { column_end_ = start_ = std::min(start_, column_end_ - width) - 1; }

 private:
  static constexpr size_t kSize = 96;
  std::array<char, kSize> text_{};
  size_t start_ = kSize - 2;
  size_t column_end_ = start_;
};

void append_cut(std::string& out, uint64_t cut_from) {
  append_number(out += "...(cut from ", cut_from);
  out += " bytes)";
}

}  // namespace

void EventPrinter::print(const Event& event) {
  if (json_) {
    print_json(event);
  } else {
    print_text(event);
  }
  if (out_.size() >= kBufferBytes) flush();
}

void EventPrinter::print(const Gap& gap) {
  if (json_) {
    JsonLine line = start_json_line(out_, gap.begin, gap.origin, "lost", kGapName);
    line.close().add("count", gap.count).add("cause", gap.cause).add("end_time", gap.end).end();
  } else {
    tree_.cut(gap);
    start_text_line(gap.begin, gap.origin, gap.end - std::min(gap.begin, gap.end));
    out_ += kGapName;
    pad(out_, out_.size() - kGapName.size(), kNameWidth);
    append_number(out_ += " count=", gap.count);
    append_text(out_ += " cause=", gap.cause);
    out_ += '\n';
  }
  if (out_.size() >= kBufferBytes) flush();
}

void EventPrinter::print_text(const Event& event) {
  const collector::EventClass& type = *event.type;
  const CallTree::Stay* stay = tree_.add(event);
  start_text_line(event.time, event.origin,
                  stay != nullptr ? std::optional(stay->end - stay->begin) : std::nullopt);

  const size_t name_start = out_.size();
  indent(out_, tree_.depth(), collector::is_call(type.kind));
  if (type.kind == MarkerKind::kEnd || type.kind == MarkerKind::kExit) out_ += "} ";
  append_text(out_, type.name);
  if (type.kind == MarkerKind::kBegin || type.kind == MarkerKind::kEntry) out_ += " {";
  if (type.kind == MarkerKind::kState) out_ += type.restated ? " (restated)" : " (state)";
  if (type.kind == MarkerKind::kStateClear) out_ += " (cleared)";

  if (type.kind == MarkerKind::kPrintf) {
    pad(out_, name_start, kNameWidth);
    append_text(out_ += ' ', message(event));
    for (const shm::FieldValue& value : event.values) {
      if (value.cut_from != 0) append_cut(out_ += ' ', value.cut_from);
    }
  } else if (collector::is_call(type.kind)) {
    for (const collector::FieldClass& mark : type.fields) {
      append_text(out_ += " (", mark.name);
      out_ += ')';
    }
  } else if (!event.values.empty()) {
    pad(out_, name_start, kNameWidth);
    append_fields(event);
  }
  out_ += '\n';
}

// A span may well end on another thread, so nothing is claimed of it.
void EventPrinter::print_unseen_end(const CallTree::Stay& stay) {
  const CallTree::Subject& subject = tree_.subject(stay.subject);
  if (!subject.is_function) return;
  start_text_line(stay.end, stay.origin, stay.end - stay.begin);
  indent(out_, stay.depth, true);
  append_text(out_ += "} ", subject.name);
  out_ += " (guessed)\n";
  if (out_.size() >= kBufferBytes) flush();
}

void EventPrinter::start_text_line(uint64_t time, collector::Origin origin,
                                   std::optional<uint64_t> duration) {
  Columns columns;
  if (duration) columns.put_duration(*duration);
  columns.end_column(kDurationWidth);
  columns.put_id(origin.tid);
  columns.end_column(kIdWidth);
  columns.put_id(origin.pid);
  columns.end_column(kIdWidth);
  columns.put(time % kSecond, 9);
  columns.put(".");
  columns.put(time / kSecond);
  columns.end_column(kSecondsWidth + 10);
  out_ += columns.text().substr(1);
}

void EventPrinter::append_fields(const Event& event) {
  for (size_t i = 0; i < event.values.size(); ++i) {
    const collector::FieldClass& field = event.type->fields[i];
    append_text(out_ += ' ', field.name);
    append_field_text(out_ += '=', field.type, event.values[i]);
    if (event.values[i].cut_from != 0) append_cut(out_, event.values[i].cut_from);
  }
}

void EventPrinter::print_json(const Event& event) {
  const collector::EventClass& type = *event.type;
  JsonLine line = start_json_line(out_, event.time, event.origin, shm::name_of(type.kind), type.name);
  bool has_cuts = false;
  for (size_t i = 0; i < event.values.size(); ++i) {
    append_field_json(line.key(type.fields[i].name), type.fields[i].type, event.values[i]);
    has_cuts = has_cuts || event.values[i].cut_from != 0;
  }
  line.close();
  if (has_cuts) {
    line.open("cut");
    for (size_t i = 0; i < event.values.size(); ++i) {
      if (event.values[i].cut_from != 0) line.add(type.fields[i].name, event.values[i].cut_from);
    }
    line.close();
  }
  if (type.kind == MarkerKind::kPrintf) line.add("message", message(event));
  if (type.level != 0) line.add("level", unsigned{type.level});
  if (type.restated) line.add("restated", true);
  line.end();
}

const std::string& EventPrinter::message(const Event& event) {
  message_.clear();
  append_printf_message(message_, event);
  return message_;
}

bool EventPrinter::write_out() {
  if (out_.empty()) return true;
  const bool written =
      std::fwrite(out_.data(), 1, out_.size(), file_) == out_.size() && std::fflush(file_) == 0;
  out_.clear();
  return written;
}

void EventPrinter::flush() {
  if (!write_out()) throw std::system_error(errno, std::generic_category(), "cannot write the events");
}

}  // namespace shmtrace::ctl
