// Writes the lines of print --json.
#include "ctl/print/json_printer.h"

#include <algorithm>
#include <string_view>

#include "base/json_line.h"
#include "ctl/print/field_format.h"
#include "ctl/print/printf_message.h"
#include "ctl/print/stack_format.h"

namespace shmtrace::ctl {
namespace {

using shm::MarkerKind;
using trace::Event;
using trace::Gap;
using trace::kGapName;

std::string json_head(std::string_view kind, std::string_view name) {
  std::string head = R"(,"kind":")";
  base::append_json_string(head.append(kind).append(R"(","name":)"), name);
  return head + R"(,"fields":{)";
}

LineStyle json_style(const trace::EventClass& type) {
  LineStyle style;
  style.head = json_head(shm::name_of(type.kind), type.name);
  for (const trace::FieldClass& field : type.fields) {
    std::string& label = style.labels.emplace_back(style.labels.empty() ? "" : ",");
    base::append_json_string(label, field.name);
    label += ':';
  }
  return style;
}

}  // namespace

void JsonPrinter::name_hosts(std::function<std::string(trace::Origin)> host_of, int64_t clock_offset_ns) {
  host_of_ = std::move(host_of);
  wall_time_.emplace(clock_offset_ns);
}

void JsonPrinter::renew_origin(trace::Origin origin) {
  origin_ = origin;
  base::append_number(ids_ = R"(,"pid":)", origin.pid);
  base::append_number(ids_ += R"(,"tid":)", origin.tid);
  if (!host_of_) return;
  base::append_json_string(host_ = R"(,"host":)", host_of_(origin));
  host_ += R"(,"wall_time":")";
}

void JsonPrinter::start_line(uint64_t time, trace::Origin origin) {
  if (ids_.empty() || origin != origin_) renew_origin(origin);
  base::append_number(out_ += R"({"time":)", time);
  out_ += ids_;
}

void JsonPrinter::end_line(uint64_t time) {
  if (wall_time_) {
    wall_time_->append(out_ += host_, time);
    out_ += '"';
  }
  out_ += "}\n";
}

void JsonPrinter::append_fields(const Event& event, const LineStyle& style) {
  if (style.only_integers && event.stack == nullptr) return append_integers(out_, event, style);
  const size_t plain = event.values.size() - (event.stack != nullptr ? 1 : 0);
  for (size_t i = 0; i < plain; ++i)
    append_field_json(out_ += style.labels[i], event.type->fields[i].type, event.values[i]);
  if (event.stack != nullptr) append_stack_json(out_ += style.labels.back(), *event.stack);
}

void JsonPrinter::print(const Event& event) {
  const trace::EventClass& type = *event.type;
  const LineStyle& style = styles_.of(type, [&] { return json_style(type); });
  start_line(event.time, event.origin);
  if (event.cpu >= 0) base::append_number(out_ += R"(,"cpu_id":)", event.cpu);
  out_ += style.head;
  append_fields(event, style);
  out_ += '}';
  if (std::ranges::any_of(event.values, [](const shm::FieldValue& value) { return value.cut_from != 0; })) {
    base::JsonLine cuts(out_ += R"(,"cut":)");
    for (size_t i = 0; i < event.values.size(); ++i) {
      if (event.values[i].cut_from != 0) cuts.add(type.fields[i].name, event.values[i].cut_from);
    }
    cuts.close();
  }
  if (type.kind == MarkerKind::kPrintf) {
    message_.clear();
    append_printf_message(message_, event);
    base::append_json_string(out_ += R"(,"message":)", message_);
  }
  if (type.level != 0) base::append_json_string(out_ += R"(,"level":)", shm::name_of_level(type.level));
  if (trace::is_async(type)) out_ += R"(,"async":true)";
  if (type.role == trace::Role::kFlow) out_ += R"(,"flow":true)";
  if (type.restated) out_ += R"(,"restated":true)";
  end_line(event.time);
}

void JsonPrinter::print(const Gap& gap) {
  start_line(gap.begin, gap.origin);
  base::append_number(out_ += json_head("lost", kGapName) + R"(},"count":)", gap.count);
  base::append_json_string(out_ += R"(,"cause":)", gap.cause);
  base::append_number(out_ += R"(,"end_time":)", gap.end);
  end_line(gap.begin);
}

}  // namespace shmtrace::ctl
