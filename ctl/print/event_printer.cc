#include "ctl/print/event_printer.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <system_error>

#include "collector/cli/terminal.h"
#include "ctl/print/escape.h"
#include "ctl/print/field_format.h"
#include "ctl/print/json_line.h"
#include "ctl/print/number.h"
#include "ctl/print/printf_message.h"
#include "ctl/print/stack_format.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

using collector::Event;
using collector::Gap;
using collector::kGapName;
using shm::MarkerKind;
namespace colour = collector::colour;

constexpr size_t kBufferBytes = size_t{64} * 1024;

constexpr uint64_t kSecond = 1'000'000'000;

// The columns of text. A value that is too wide pushes the rest to the right.
constexpr size_t kSecondsWidth = 7;
constexpr size_t kIdWidth = 7;
constexpr size_t kDurationWidth = 10;
constexpr size_t kNameWidth = 28;
constexpr size_t kMaxIndentDepth = 32;

constexpr size_t kIntegersBytes = 1024;
constexpr size_t kMaxIntegerBytes = 24;

bool has_only_integers(const collector::EventClass& type, const std::vector<std::string>& labels) {
  size_t bytes = 0;
  for (const std::string& label : labels) bytes += label.size() + kMaxIntegerBytes;
  return bytes <= kIntegersBytes && std::ranges::all_of(type.fields, [](const collector::FieldClass& field) {
           return shm::is_plain_integer(field.type) && field.style == collector::FieldStyle{};
         });
}

void append_right(std::string& out, const std::string& text, size_t width) {
  out.append(width - std::min(width, text.size()), ' ').append(text);
}

/// Pads a name that has taken `used` columns.
void pad_name(std::string& out, size_t used) {
  if (used < kNameWidth) out.append(kNameWidth - used, ' ');
}

/// Writes leftwards from `end`, which aligns it without measuring it, and returns its start.
char* put_duration(char* end, uint64_t ns) {
  constexpr std::array<std::string_view, 4> kUnits = {" ns", " us", " ms", " s "};
  size_t unit = ns < 1000 ? 0 : 1;
  for (; ns >= 1'000'000 && unit + 1 < kUnits.size(); ++unit) ns /= 1000;
  char* at = end - 3;
  std::memcpy(at, kUnits[unit].data(), 3);
  if (unit != 0) {
    put_three_digits(at -= 3, uint32_t(ns % 1000));
    *--at = '.';
    ns /= 1000;
  }
  do {
    *--at = char('0' + ns % 10);
    ns /= 10;
  } while (ns != 0);
  return at;
}

void append_cut(std::string& out, uint64_t cut_from) {
  append_number(out += "...(cut from ", cut_from);
  out += " bytes)";
}

std::string json_head(std::string_view kind, std::string_view name) {
  std::string head = R"(,"kind":")";
  append_json_string(head.append(kind).append(R"(","name":)"), name);
  return head + R"(,"fields":{)";
}

}  // namespace

EventPrinter::EventPrinter(FILE* file, bool json)
    : file_(file),
      json_(json),
      colour_(!json && collector::wants_colour(fileno(file))),
      tree_([this](const CallTree::Slice& slice) { print_unseen_end(slice); }) {}

void EventPrinter::name_hosts(HostOf host_of, size_t width, int64_t clock_offset_ns) {
  host_of_ = std::move(host_of);
  host_width_ = width;
  wall_time_.emplace(clock_offset_ns);
}

void EventPrinter::pass_over(const Event& event) {
  if (!json_) tree_.add(event);
}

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
    start_json_line(gap.begin, gap.origin);
    append_number(out_ += json_head("lost", kGapName) + R"(},"count":)", gap.count);
    append_json_string(out_ += R"(,"cause":)", gap.cause);
    append_number(out_ += R"(,"end_time":)", gap.end);
    end_json_line(gap.begin);
  } else {
    tree_.cut(gap);
    const uint64_t duration = gap.end - std::min(gap.begin, gap.end);
    start_text_line(gap.begin, gap.origin, &duration, 0, false);
    pad_name(out_ += painted(colour::kRed, std::string(kGapName)), kGapName.size());
    append_number(out_ += " count=", gap.count);
    append_text(out_ += " cause=", gap.cause);
    out_ += '\n';
  }
  if (out_.size() >= kBufferBytes) flush();
}

std::string EventPrinter::painted(std::string_view colour, const std::string& text) const {
  return colour_ ? std::string(colour).append(text).append(colour::kPlain) : text;
}

EventPrinter::Style EventPrinter::text_style(const collector::EventClass& type) const {
  const bool is_call = collector::is_call(type.kind);
  std::string head = collector::is_end(type.kind) ? "} " : "";
  append_text(head, type.name);
  if (collector::is_begin(type.kind)) head += " {";
  if (type.kind == MarkerKind::kState) head += type.restated ? " (restated)" : " (state)";
  if (type.kind == MarkerKind::kStateClear) head += " (cleared)";
  Style style;
  for (const collector::FieldClass& field : type.fields) {
    if (is_call) head.append(" (").append(escape_text(field.name)).append(")");
    style.labels.push_back(" " + painted(colour::kFaint, escape_text(field.name) + "="));
  }
  style.width = collector::display_width(head);
  const std::string_view marker_colour = collector::is_note(type) ? colour::kFaint : colour::kCyan;
  style.head = painted(is_call ? colour::kGreen : marker_colour, head);
  style.ends_image = collector::ends_image(type);
  return style;
}

inline const EventPrinter::Style& EventPrinter::style_of(const collector::EventClass& type) {
  RecentStyle& recent = recent_styles_[shm::hash_index(reinterpret_cast<uintptr_t>(&type), 10)];
  if (recent.type == &type) [[likely]]
    return *recent.style;
  const auto [entry, is_new] = styles_.try_emplace(&type);
  Style& style = entry->second;
  if (is_new && json_) {
    style.head = json_head(shm::name_of(type.kind), type.name);
    for (const collector::FieldClass& field : type.fields) {
      std::string& label = style.labels.emplace_back(style.labels.empty() ? "" : ",");
      append_json_string(label, field.name);
      label += ':';
    }
  } else if (is_new) {
    style = text_style(type);
  }
  if (is_new) style.only_integers = has_only_integers(type, style.labels);
  recent = {&type, &style};
  return style;
}

void EventPrinter::print_text(const Event& event) {
  const collector::EventClass& type = *event.type;
  const Style& style = style_of(type);
  // The calls that a process died in come after its end, where `tail` finds them.
  const CallTree::Slice* slice = style.ends_image ? nullptr : tree_.add(event);
  const uint64_t duration = slice != nullptr ? slice->end - slice->begin : 0;
  const bool is_call = collector::is_call(type.kind);
  const size_t indent = start_text_line(event.time, event.origin, slice != nullptr ? &duration : nullptr,
                                        style.ends_image ? 0 : tree_.depth(), is_call);
  out_ += style.head;
  if (type.kind == MarkerKind::kPrintf) {
    pad_name(out_, indent + style.width);
    append_text(out_ += ' ', message(event));
    for (const shm::FieldValue& value : event.values) {
      if (value.cut_from != 0) append_cut(out_ += ' ', value.cut_from);
    }
  } else if (!is_call && !event.values.empty()) {
    pad_name(out_, indent + style.width);
    append_fields(event, style);
  }
  out_ += '\n';
  if (style.ends_image) tree_.add(event);
}

// A span may well end on another thread, so nothing is claimed of it.
void EventPrinter::print_unseen_end(const CallTree::Slice& slice) {
  const CallTree::Subject& subject = tree_.subject(slice.subject);
  if (!subject.is_function) return;
  const uint64_t duration = slice.end - slice.begin;
  start_text_line(slice.end, slice.origin, &duration, slice.depth, true);
  out_ += painted(colour::kGreen, "} " + escape_text(subject.name) + " (guessed)");
  out_ += '\n';
  if (out_.size() >= kBufferBytes) flush();
}

void EventPrinter::renew_columns(uint64_t second, collector::Origin origin) {
  columns_second_ = second;
  columns_origin_ = origin;
  columns_.clear();
  if (json_) {
    append_number(columns_ += R"(,"pid":)", origin.pid);
    append_number(columns_ += R"(,"tid":)", origin.tid);
    if (host_of_) append_json_string(json_host_ = R"(,"host":)", host_of_(origin));
    json_host_ += host_of_ ? R"(,"wall_time":")" : "";
    return;
  }
  if (colour_) columns_ += colour::kFaint;
  if (host_width_ != 0) {
    const std::string host = escape_text(host_of_(origin));
    columns_.append(host).append(host_width_ - std::min(host_width_, collector::display_width(host)) + 1,
                                 ' ');
  }
  append_right(columns_, std::to_string(second), kSecondsWidth);
  nanoseconds_at_ = columns_.size() + 1;
  append_right(columns_ += ".000000000 ", std::to_string(origin.pid), kIdWidth);
  append_right(columns_ += ' ', std::to_string(origin.tid), kIdWidth);
  if (colour_) columns_ += colour::kPlain;
}

/// Up to the name. Returns the width of the indent.
size_t EventPrinter::start_text_line(uint64_t time, collector::Origin origin, const uint64_t* duration,
                                     size_t depth, bool is_call) {
  if (time / kSecond != columns_second_ || origin != columns_origin_) renew_columns(time / kSecond, origin);
  const size_t start = out_.size();
  out_ += columns_;
  put_nine_digits(&out_[start + nanoseconds_at_], uint32_t(time % kSecond));

  constexpr size_t kDurationEnd = 30;
  std::array<char, kDurationEnd + 2 + 2 * kMaxIndentDepth>
      rest;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  rest.fill(' ');
  char* first = &rest[kDurationEnd - kDurationWidth];
  if (duration != nullptr) first = std::min(first, put_duration(&rest[kDurationEnd], *duration));
  const size_t indent = 2 * std::min(depth, kMaxIndentDepth);
  out_.append(first - 1, size_t(rest.data() + kDurationEnd + 2 + indent - (first - 1)));
  // Calls can be told apart deeper than the indent goes. Spans that deep are ones that never end.
  if (is_call && depth > kMaxIndentDepth) {
    append_number(out_ += '[', depth);
    out_ += "] ";
  }
  return indent;
}

// The usual fields, built from the right, which is the order in which digits come.
void EventPrinter::append_integers(const Event& event, const Style& style) {
  std::array<char, kIntegersBytes> text;  // NOLINT(cppcoreguidelines-pro-type-member-init): written first.
  char* const end = text.data() + text.size();
  char* at = end;
  for (size_t i = event.values.size(); i-- > 0;) {
    const uint64_t bits = event.values[i].bits;
    const bool negative = int64_t(bits) < 0 && shm::is_signed(event.type->fields[i].type);
    at = put_digits_before(at, negative ? 0 - bits : bits);
    if (negative) *--at = '-';
    at -= style.labels[i].size();
    std::ranges::copy(style.labels[i], at);
  }
  out_.append(at, size_t(end - at));
}

void EventPrinter::append_fields(const Event& event, const Style& style) {
  if (style.only_integers && event.stack == nullptr) return append_integers(event, style);
  const size_t plain = event.values.size() - (event.stack != nullptr ? 1 : 0);
  for (size_t i = 0; i < plain; ++i) {
    const collector::FieldClass& field = event.type->fields[i];
    out_ += style.labels[i];
    json_ ? append_field_json(out_, field.type, event.values[i])
          : append_field_text(out_, field, event.values[i]);
    if (event.values[i].cut_from != 0 && !json_) append_cut(out_, event.values[i].cut_from);
  }
  if (event.stack == nullptr) return;
  out_ += style.labels.back();
  json_ ? append_stack_json(out_, *event.stack) : append_stack_text(out_, *event.stack);
}

void EventPrinter::start_json_line(uint64_t time, collector::Origin origin) {
  if (columns_second_ != 0 || origin != columns_origin_) renew_columns(0, origin);
  append_number(out_ += R"({"time":)", time);
  out_ += columns_;
}

void EventPrinter::end_json_line(uint64_t time) {
  if (wall_time_) {
    wall_time_->append(out_ += json_host_, time);
    out_ += '"';
  }
  out_ += "}\n";
}

void EventPrinter::print_json(const Event& event) {
  const collector::EventClass& type = *event.type;
  const Style& style = style_of(type);
  start_json_line(event.time, event.origin);
  out_ += style.head;
  append_fields(event, style);
  out_ += '}';
  if (std::ranges::any_of(event.values, [](const shm::FieldValue& value) { return value.cut_from != 0; })) {
    JsonLine cuts(out_ += R"(,"cut":)");
    for (size_t i = 0; i < event.values.size(); ++i) {
      if (event.values[i].cut_from != 0) cuts.add(type.fields[i].name, event.values[i].cut_from);
    }
    cuts.close();
  }
  if (type.kind == MarkerKind::kPrintf) append_json_string(out_ += R"(,"message":)", message(event));
  if (type.level != 0) append_json_string(out_ += R"(,"level":)", shm::name_of_level(type.level));
  if (type.restated) out_ += R"(,"restated":true)";
  end_json_line(event.time);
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
