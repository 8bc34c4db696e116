// Writes the lines of print. The columns that rarely change are formatted once and copied.
#include "ctl/print/text_printer.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "base/escape.h"
#include "base/number.h"
#include "base/terminal.h"
#include "ctl/print/field_format.h"
#include "ctl/print/printf_message.h"
#include "ctl/print/stack_format.h"

namespace shmtrace::ctl {
namespace {

using shm::MarkerKind;
using trace::Event;
using trace::Gap;
using trace::kGapName;
namespace colour = base::colour;

constexpr uint64_t kSecond = 1'000'000'000;

// The columns of text. A value that is too wide pushes the rest to the right.
constexpr size_t kSecondsWidth = 7;
constexpr size_t kIdWidth = 7;
constexpr size_t kDurationWidth = 10;
constexpr size_t kNameWidth = 28;
constexpr size_t kMaxIndentDepth = 32;

void append_right(std::string& out, int64_t number, size_t width) {
  const fmt::format_int digits(number);
  out.append(width - std::min(width, digits.size()), ' ').append(digits.data(), digits.size());
}

/// Pads a name that has taken `used` columns.
void pad_name(std::string& out, size_t used) {
  if (used < kNameWidth) out.append(kNameWidth - used, ' ');
}

/// Writes a duration leftwards from `end`, so that it is aligned right, and returns its start.
char* put_duration(char* end, uint64_t ns) {
  constexpr std::array<std::string_view, 4> kUnits = {" ns", " us", " ms", " s "};
  size_t unit = ns < 1000 ? 0 : 1;
  for (; ns >= 1'000'000 && unit + 1 < kUnits.size(); ++unit) ns /= 1000;
  char* at = end - 3;
  std::memcpy(at, kUnits[unit].data(), 3);
  if (unit != 0) {
    base::put_three_digits(at -= 3, uint32_t(ns % 1000));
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
  base::append_number(out += "...(cut from ", cut_from);
  out += " bytes)";
}

}  // namespace

TextPrinter::TextPrinter(base::LineBuffer& buffer, bool colour)
    : buffer_(buffer),
      out_(buffer.text()),
      colour_(colour),
      tree_([this](const trace::CallTree::Slice& slice) { print_unseen_end(slice); }) {}

void TextPrinter::name_hosts(std::function<std::string(trace::Origin)> host_of, size_t width) {
  host_of_ = std::move(host_of);
  host_width_ = width;
}

void TextPrinter::print(const Gap& gap) {
  tree_.cut(gap);
  const uint64_t duration = gap.end - std::min(gap.begin, gap.end);
  start_line(gap.begin, gap.origin, &duration, 0, false);
  pad_name(out_ += painted(colour::kRed, std::string(kGapName)), kGapName.size());
  base::append_number(out_ += " count=", gap.count);
  base::append_text(out_ += " cause=", gap.cause);
  out_ += '\n';
}

std::string TextPrinter::painted(std::string_view colour, const std::string& text) const {
  return colour_ ? std::string(colour).append(text).append(colour::kPlain) : text;
}

LineStyle TextPrinter::make_style(const trace::EventClass& type) const {
  const bool is_call = trace::is_call(type.kind);
  std::string head = trace::is_end(type.kind) ? "} " : "";
  base::append_text(head, type.name);
  if (trace::is_begin(type.kind)) head += type.restated ? " { (restated)" : " {";
  if (trace::is_async(type)) head += " (async)";
  if (type.role == trace::Role::kFlow) head += " (flow)";
  if (type.kind == MarkerKind::kState) head += type.restated ? " (restated)" : " (state)";
  if (type.kind == MarkerKind::kStateClear) head += " (cleared)";
  LineStyle style;
  for (const trace::FieldClass& field : type.fields) {
    if (is_call) head.append(" (").append(base::escape_text(field.name)).append(")");
    style.labels.push_back(" " + painted(colour::kFaint, base::escape_text(field.name) + "="));
  }
  style.width = base::display_width(head);
  const std::string_view marker_colour = trace::is_note(type) ? colour::kFaint : colour::kCyan;
  style.head = painted(is_call ? colour::kGreen : marker_colour, head);
  style.ends_image = trace::ends_image(type);
  return style;
}

void TextPrinter::print(const Event& event) {
  const trace::EventClass& type = *event.type;
  const LineStyle& style = styles_.of(type, [&] { return make_style(type); });
  // The calls that a process died in come after its end, where `tail` finds them.
  const trace::CallTree::Slice* slice = style.ends_image ? nullptr : tree_.add(event);
  const uint64_t duration = slice != nullptr ? slice->end - slice->begin : 0;
  const bool is_call = trace::is_call(type.kind);
  const size_t indent = start_line(event.time, event.origin, slice != nullptr ? &duration : nullptr,
                                   style.ends_image ? 0 : tree_.depth(), is_call);
  out_ += style.head;
  if (type.kind == MarkerKind::kPrintf) {
    pad_name(out_, indent + style.width);
    message_.clear();
    append_printf_message(message_, event);
    base::append_text(out_ += ' ', message_);
    for (const shm::FieldValue& value : event.values) {
      if (value.cut_from != 0) append_cut(out_ += ' ', value.cut_from);
    }
  } else if (!is_call && !event.values.empty()) {
    pad_name(out_, indent + style.width);
    append_fields(event, style);
  }
  if (event.cpu >= 0) base::append_number(out_ += "  cpu_id=", event.cpu);
  if (type.role == trace::Role::kAsyncEnd && slice == nullptr && tree_.verdict())
    out_ += tree_.verdict() == trace::Unpaired::kGap ? "  (not paired: events were lost)"
                                                     : "  (not paired: id reused)";
  out_ += '\n';
  if (style.ends_image) tree_.add(event);
}

// Only calls get a guessed end. A span may have ended on another thread.
void TextPrinter::print_unseen_end(const trace::CallTree::Slice& slice) {
  const trace::CallTree::Subject& subject = tree_.subject(slice.subject);
  if (!subject.is_function) return;
  const uint64_t duration = slice.end - slice.begin;
  start_line(slice.end, slice.origin, &duration, slice.depth, true);
  out_ += painted(colour::kGreen, fmt::format("}} {} (guessed)", base::escape_text(subject.name)));
  out_ += '\n';
  buffer_.spill();
}

void TextPrinter::renew_columns(uint64_t second, trace::Origin origin) {
  columns_second_ = second;
  columns_origin_ = origin;
  columns_.clear();
  if (colour_) columns_ += colour::kFaint;
  if (host_width_ != 0) {
    const std::string host = base::escape_text(host_of_(origin));
    columns_.append(host).append(host_width_ - std::min(host_width_, base::display_width(host)) + 1, ' ');
  }
  append_right(columns_, int64_t(second), kSecondsWidth);
  nanoseconds_at_ = columns_.size() + 1;
  append_right(columns_ += ".000000000 ", origin.pid, kIdWidth);
  append_right(columns_ += ' ', origin.tid, kIdWidth);
  if (colour_) columns_ += colour::kPlain;
}

/// Writes the columns and the indent that come before the name. Returns the width of the indent.
size_t TextPrinter::start_line(uint64_t time, trace::Origin origin, const uint64_t* duration, size_t depth,
                               bool is_call) {
  if (time / kSecond != columns_second_ || origin != columns_origin_) renew_columns(time / kSecond, origin);
  const size_t start = out_.size();
  out_ += columns_;
  base::put_nine_digits(&out_[start + nanoseconds_at_], uint32_t(time % kSecond));

  constexpr size_t kDurationEnd = 30;
  std::array<char, kDurationEnd + 2 + 2 * kMaxIndentDepth>
      rest;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  rest.fill(' ');
  char* first = &rest[kDurationEnd - kDurationWidth];
  if (duration != nullptr) first = std::min(first, put_duration(&rest[kDurationEnd], *duration));
  const size_t indent = 2 * std::min(depth, kMaxIndentDepth);
  out_.append(first - 1, size_t(rest.data() + kDurationEnd + 2 + indent - (first - 1)));
  // Past the deepest indent, a call shows its depth as a number. Spans get that deep only if they never end.
  if (is_call && depth > kMaxIndentDepth) {
    base::append_number(out_ += '[', depth);
    out_ += "] ";
  }
  return indent;
}

void TextPrinter::append_fields(const Event& event, const LineStyle& style) {
  if (style.only_integers && event.stack == nullptr) return append_integers(out_, event, style);
  const size_t plain = event.values.size() - (event.stack != nullptr ? 1 : 0);
  for (size_t i = 0; i < plain; ++i) {
    append_field_text(out_ += style.labels[i], event.type->fields[i], event.values[i]);
    if (event.values[i].cut_from != 0) append_cut(out_, event.values[i].cut_from);
  }
  if (event.stack != nullptr) append_stack_text(out_ += style.labels.back(), *event.stack);
}

}  // namespace shmtrace::ctl
