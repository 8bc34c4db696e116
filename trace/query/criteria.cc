// Matches names, ids and filters, with one cached verdict for each event class.
#include "trace/query/criteria.h"

#include <fmt/core.h>
#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "base/suggest.h"
#include "shm/filter/glob.h"
#include "shm/filter/parser.h"
#include "shm/functions.h"
#include "trace/symbols/function_patterns.h"

namespace shmtrace::trace {
namespace {

using base::did_you_mean;
using base::nearest_names;

struct FilterSource {
  const Event& event;
  const Criteria::Verdict& verdict;
  const std::map<Origin, std::string>& thread_names;

  shm::FieldType type(size_t i) const { return event.type->fields[verdict.fields[i]].type; }
  shm::FieldValue value(size_t i) const { return event.values[verdict.fields[i]]; }
  int32_t tid() const { return event.origin.tid; }
  int32_t pid() const { return event.origin.pid; }
  int32_t cpu() const { return event.cpu; }
  std::string_view thread_name() const {
    const auto found = thread_names.find(event.origin);
    return found != thread_names.end() ? std::string_view(found->second) : "";
  }
};

}  // namespace

bool matches_name(const std::string& pattern, const std::string& name, bool is_function) {
  if (shm::glob_match(pattern, name)) return true;
  return is_function && (shm::glob_match(pattern, bare_name(name)) || ShortNames(name).match(pattern) ||
                         (pattern.starts_with(shm::names::kFunctionGroup) &&
                          shm::glob_match(pattern, shm::kFunctionMarker)));
}

Criteria::Ids::Ids(const std::vector<std::string>& lists, const std::string& option) {
  for (const std::string& list : lists) {
    for (size_t at = 0; at <= list.size();) {
      const size_t end = std::min(list.find(',', at), list.size());
      int32_t id = 0;
      if (std::from_chars(list.data() + at, list.data() + end, id).ptr != list.data() + end || id <= 0)
        throw std::invalid_argument(
            fmt::format("{}: '{}' is not an id; give one like 4242, or 4242,4250", option, list));
      was_met_[id] = false;
      at = end + 1;
    }
  }
}

bool Criteria::Ids::is_listed(int32_t id) {
  const auto found = was_met_.find(id);
  if (found != was_met_.end()) found->second = true;
  return found != was_met_.end();
}

void Criteria::Ids::add_misses(std::vector<std::string>& misses, const std::string& noun) const {
  for (const auto& [id, was_met] : was_met_) {
    if (!was_met) misses.push_back(fmt::format("no event is from {} {}", noun, id));
  }
}

Criteria::Criteria(const Selection& selection, const char* noun)
    : noun_(noun),
      with_switches_(selection.with_switches),
      is_needed_(selection.is_needed),
      pids_(selection.pids, "--pid"),
      tids_(selection.tids, "--tid") {
  for (const std::string& pattern : selection.patterns) pattern_was_met_[pattern] = false;
  for (const std::string& pattern : selection.hidden) hidden_was_met_[pattern] = false;
  if (!selection.filter.empty()) filter_ = shm::parse_filter(selection.filter);
  needs_thread_names_ = filter_ && (filter_->uses & shm::Filter::kUsesThreadName) != 0;
  needs_cpu_ = filter_ && (filter_->uses & shm::Filter::kUsesCpu) != 0;
}

const Criteria::Verdict& Criteria::find_verdict(const EventClass& type) {
  const auto [entry, is_new] = verdicts_.try_emplace(&type);
  Verdict& verdict = entry->second;
  if (is_new) {
    verdict.is_note = is_note(type);
    verdict.is_needed = is_needed_ != nullptr && is_needed_(type);
    verdict.is_always_taken = with_switches_ && is_switch(type);
    const bool is_named = match(type);
    verdict.fits_filter = is_named && bind_filter(type, verdict);
    verdict.is_judged_by_end = is_named && !verdict.fits_filter && type.kind == shm::MarkerKind::kBegin;
  }
  return verdict;
}

bool Criteria::match(const EventClass& type) {
  bool matched = pattern_was_met_.empty();
  for (auto& [pattern, was_met] : pattern_was_met_) {
    if (matches_name(pattern, type.name, is_call(type.kind))) matched = was_met = true;
  }
  for (auto& [pattern, was_met] : hidden_was_met_) {
    if (!matches_name(pattern, type.name, is_call(type.kind))) continue;
    was_met = true;
    matched = false;
  }
  return matched;
}

bool Criteria::bind_filter(const EventClass& type, Verdict& verdict) {
  if (!filter_) return true;
  // An end follows its beginning, unless the filter tests fields that the end has.
  if (type.kind == shm::MarkerKind::kExit ||
      (type.kind == shm::MarkerKind::kEnd && filter_->field_count == 0))
    return false;
  for (const FieldClass& field : type.fields) field_names_.insert(field.name);
  for (size_t i = 0; i < filter_->field_count; ++i) {
    const auto field = std::ranges::find(type.fields, filter_->field_name(i), &FieldClass::name);
    if (field == type.fields.end() || !filter_->can_compare(i, field->type)) return false;
    verdict.fields[i] = static_cast<uint8_t>(field - type.fields.begin());
  }
  filter_was_met_ = true;
  return true;
}

bool Criteria::passes_filter(const Event& event, const Verdict& verdict) const {
  if (verdict.is_always_taken) return true;
  if (needs_cpu_ && event.cpu < 0) return false;
  cpu_was_met_ = needs_cpu_;
  FilterSource source{event, verdict, thread_names_};
  return verdict.fits_filter && (!filter_ || shm::evaluate(*filter_, source));
}

void Criteria::learn(const Event& note) {
  if (!needs_thread_names_) return;
  if (note.type->role == Role::kThreadName && !note.values.empty()) {
    thread_names_[note.origin] = std::string_view(note.values[0].data, note.values[0].size);
  } else if (note.type->role == Role::kProcessEnd) {
    auto at = thread_names_.lower_bound({note.origin.pid, 0, 0});
    while (at != thread_names_.end() && at->first.pid == note.origin.pid)
      at = at->first.image == note.origin.image ? thread_names_.erase(at) : std::next(at);
  }
}

std::vector<std::string> Criteria::misses() const {
  std::vector<std::string> misses;
  pids_.add_misses(misses, "process");
  if (misses.empty()) tids_.add_misses(misses, "thread");
  // If a process is missing, so are its markers, and to list those too would mislead.
  if (!misses.empty()) return misses;

  std::vector<std::string> names;
  names.reserve(verdicts_.size());
  for (const auto& [type, verdict] : verdicts_)
    names.emplace_back(is_call(type->kind) ? bare_name(type->name) : type->name);
  for (const auto* patterns : {&pattern_was_met_, &hidden_was_met_}) {
    for (const auto& [pattern, was_met] : *patterns) {
      if (!was_met)
        misses.push_back(
            fmt::format("no {} matches '{}'{}", noun_, pattern, did_you_mean(nearest_names(pattern, names))));
    }
  }
  if (needs_cpu_ && !cpu_was_met_ && misses.empty())
    misses.emplace_back("no selected event has the filter's $ctx.cpu_id; record with --context cpu");
  if (!filter_ || filter_was_met_ || !misses.empty()) return misses;

  for (size_t i = 0; i < filter_->field_count; ++i) {
    const std::string name(filter_->field_name(i));
    if (field_names_.contains(name)) continue;
    misses.push_back(
        fmt::format("no selected event has the filter's field '{}'{}", name,
                    did_you_mean(nearest_names(name, {field_names_.begin(), field_names_.end()}))));
  }
  if (misses.empty())
    misses.emplace_back("no selected event has all of the filter's fields, with types that it can compare");
  return misses;
}

}  // namespace shmtrace::trace
