// OpenTelemetry spans. This file decides which trace each span belongs to, and who its parent is.
//
// A trace begins with a span that has no other span around it. What begins inside it is in the same trace. A
// span that passes a flow after another joins that one's trace, as its child.

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <protozero/pbf_writer.hpp>
#include <unordered_set>

#include "base/log.h"
#include "base/printable.h"
#include "base/suggest.h"
#include "base/units.h"
#include "ctl/export/event_json.h"
#include "ctl/export/otlp/flow_table.h"
#include "ctl/export/otlp/held_spans.h"
#include "ctl/export/span_exporter.h"
#include "shm/filter/glob.h"
#include "shm/text.h"

namespace shmtrace::ctl::otlp {
namespace {

// The limits of OpenTelemetry's own libraries.
constexpr uint32_t kMostEvents = 128;
constexpr uint32_t kMostLinks = 128;
constexpr size_t kMostEventBytes = size_t{256} * 1024;
constexpr uint64_t kLargeTrace = 100'000;

struct Options {
  std::vector<std::string> roots;
  uint64_t max_bytes = uint64_t{4} << 20;  ///< gRPC's default limit, and so that of most receivers.
};

class Otlp final : public SpanExporter {
 public:
  Otlp(const ExportRequest& request, const Options& options)
      : SpanExporter(request), root_patterns_(options.roots), requests_(request.output, options.max_bytes) {}

  void note(Thread& thread, const Event& event) override {
    SpanExporter::note(thread, event);
    if (event.type->role == trace::Role::kProcessStart) requests_.describe(*thread.process, event);
  }
  void forget(const Process& process) override { requests_.forget(process); }

  void instant(Thread& thread, const Event& event, bool is_lone_end) override {
    if (is_lone_end || trace::is_note(*event.type)) return;
    const uint32_t number = event.type->role == trace::Role::kFlow ? pass_flow(thread, event)
                            : thread.slices.empty()                ? kNoSpan
                                                                   : uint32_t(thread.slices.back().memo);
    if (number != kNoSpan) return add_event(nodes_[number], event);
    events_outside_ += is_early() ? 0 : 1;
  }

  void finish() override {
    requests_.finish();
    SpanExporter::finish();
    if (events_outside_ != 0)
      base::log_info(fmt::format("{} in no span, and so left out",
                                 base::count_of(events_outside_, "event is", "events are")));
    if (not_moved_ != 0)
      base::log_warning(
          fmt::format("{} only linked to a flow's trace, since a thousand others had ended inside; pass the "
                      "flow earlier, or export less with --min-duration",
                      base::count_of(not_moved_, "span is", "spans are")));
    if (largest_trace_ >= kLargeTrace)
      base::log_warning(fmt::format(
          "the trace of '{}' has {} spans, which a back end may refuse; name the requests in it with --root",
          base::printable(*largest_name_), base::format_count(largest_trace_)));
    for (const std::string& pattern : root_patterns_) {
      if (std::ranges::none_of(names_seen_,
                               [&](const std::string& name) { return shm::glob_match(pattern, name); }))
        base::log_warning(fmt::format("--root: no span or function matches '{}'{}", pattern,
                                      base::did_you_mean(base::nearest_names(pattern, names_seen_))));
    }
  }

 private:
  static constexpr uint32_t kNoSpan = UINT32_MAX;

  /// What this format keeps of an open span.
  struct Node {
    uint64_t root = 0;    ///< The id of the span with which its trace began.
    uint64_t parent = 0;  ///< An id, or 0.
    uint64_t held_since = 0;
    uint64_t size = 0;  ///< How many spans it stands for: itself and its descendants on this thread.
    uint64_t async_id = 0;
    bool is_in_span = false;  ///< It is a span, or a call inside one.
    bool is_pinned =
        false;  ///< A flow or an async span has taken its trace's id, which therefore cannot change.
    uint32_t events = 0;  ///< Those in `tail`, as are `links`.
    uint32_t links = 0;
    uint32_t dropped_events = 0;
    uint32_t dropped_links = 0;
    std::string tail{};
  };

  static uint64_t async_key(const Process& process, uint64_t id) {
    return scramble(id) + uint32_t(process.shown_pid);
  }

  std::string encode_name(const EventClass& type) override {
    names_seen_.push_back(type.name);
    const auto matches = [&](const std::string& pattern) { return shm::glob_match(pattern, type.name); };
    if (std::ranges::any_of(root_patterns_, matches)) root_classes_.insert(&type);
    const std::string name = base::printable(type.name);
    std::string encoded;
    protozero::pbf_writer message(encoded);
    message.add_string(span::kName, name);
    message.add_enum(span::kKind, span::kKindInternal);
    if (trace::is_call(type.kind)) Attributes(encoded, span::kAttribute).add_text("code.function.name", name);
    return encoded;
  }

  // While a thread has open slices, its memo is one more than the index of its held spans.
  HeldSpans& held_by(Thread& thread) {
    if (thread.memo != 0) return held_[thread.memo - 1];
    if (spare_held_.empty()) {
      held_.emplace_back();
      spare_held_.push_back(held_.size());
    }
    thread.memo = spare_held_.back();
    spare_held_.pop_back();
    return held_[thread.memo - 1];
  }

  bool must_be_root(const EventClass& type) const {
    return !root_classes_.empty() && root_classes_.contains(&type);
  }

  void open(Thread& thread, uint32_t number, const Event& event) override {
    if (number == nodes_.size()) nodes_.emplace_back();
    Span& begun = span(number);
    Node& node = nodes_[number];
    const bool is_call = trace::is_call(event.type->kind);
    node.tail.clear();
    node = {.root = begun.id, .size = 1, .is_in_span = !is_call, .tail = std::move(node.tail)};
    if (thread.depth != 0 && !must_be_root(*event.type)) {
      const uint64_t around = thread.slices[thread.depth - 1].memo;
      if (is_call || nodes_[around].is_in_span) {
        node.root = nodes_[around].root;
        node.parent = span(around).id;
        node.is_in_span = nodes_[around].is_in_span;
      }
    }
    if (!is_call) Attributes(begun.fields, span::kAttribute).add_fields(event);
    if (!trace::is_async(*event.type)) {
      node.held_since = held_by(thread).count();
      return;
    }
    begun.fields += thread_attributes(thread);
    node.async_id = event.values[0].bits;
    async_spans_[async_key(*thread.process, node.async_id)] = number;
    if (node.parent != 0) pin(thread, thread.depth - 1);
  }

  void close(Thread& thread, uint32_t number, const Ending& ending) override {
    const Span& ended = span(number);
    Node& node = nodes_[number];
    if (ending.slice.is_async) return close_async(thread, number, ending);
    const size_t depth = ending.slice.depth;
    // What lies below a coroutine's span on its thread's stack is only what was suspended before it.
    if (ending.has_left_stack()) root_classes_.insert(ended.type);
    if (node.parent != 0 && !node.is_pinned && must_be_root(*ended.type) && can_move(thread, number))
      move_to_trace(thread, depth, ended.id, 0);
    if (depth != 0 && span(thread.slices[depth - 1].memo).id == node.parent) {
      nodes_[thread.slices[depth - 1].memo].size += node.size;
    } else if (node.size > largest_trace_) {
      largest_trace_ = node.size;
      largest_name_ = &ended.type->name;
    }
    HeldSpans& held = held_by(thread);
    const bool is_last = thread.slices.size() == 1;
    is_last ? held.release_all(*thread.process, requests_) : held.trim(*thread.process, requests_);
    if (ending.is_wanted) {
      const std::string& message = encode(ended, node, ending, thread_attributes(thread));
      is_last ? requests_.add(*thread.process, message) : held.add(message, ended.id, node.parent);
    }
    if (!is_last) return;
    spare_held_.push_back(std::exchange(thread.memo, 0));
  }

  void close_async(Thread& thread, uint32_t number, const Ending& ending) {
    const auto entry = async_spans_.find(async_key(*thread.process, nodes_[number].async_id));
    if (entry != async_spans_.end() && entry->second == number) async_spans_.erase(entry);
    if (ending.is_wanted) requests_.add(*thread.process, encode(span(number), nodes_[number], ending, ""));
  }

  /// Fixes the trace of the slice at `depth`, and so of its ancestors.
  void pin(Thread& thread, size_t depth) {
    for (;; --depth) {
      Node& node = nodes_[thread.slices[depth].memo];
      if (std::exchange(node.is_pinned, true) || depth == 0 ||
          span(thread.slices[depth - 1].memo).id != node.parent)
        return;
    }
  }

  /// Moves the slice at `depth`, with all that is inside it.
  void move_to_trace(Thread& thread, size_t depth, uint64_t root, uint64_t parent) {
    const uint64_t number = thread.slices[depth].memo;
    nodes_[number].parent = parent;
    for (size_t at = depth; at < thread.slices.size(); ++at) {
      const uint64_t inner = thread.slices[at].memo;
      if (at != depth &&
          (nodes_[inner].parent != span(thread.slices[at - 1].memo).id || must_be_root(*span(inner).type)))
        break;
      nodes_[inner].root = root;
      held_by(thread).move_to_trace(span(inner).id, nodes_[inner].held_since, root);
    }
  }

  /// Returns the span that passes the flow: the innermost one, or else the innermost call, or else the open
  /// async span that has the flow's id.
  uint32_t pass_flow(Thread& thread, const Event& event) {
    const auto async = async_spans_.find(async_key(*thread.process, event.values[0].bits));
    const uint32_t owner = async != async_spans_.end() ? async->second : kNoSpan;
    if (thread.slices.empty()) {
      if (owner != kNoSpan) link_to_source(thread, event, owner, owner).last = passing_of(thread, owner);
      return owner;
    }
    size_t depth = thread.slices.size() - 1;
    while (depth != 0 && trace::is_call(thread.slices[depth].type->kind)) --depth;
    if (trace::is_call(thread.slices[depth].type->kind)) depth = thread.slices.size() - 1;
    const auto number = uint32_t(thread.slices[depth].memo);
    FlowTable::Flow& flow = link_to_source(thread, event, number, owner);
    const Passing source = flow.last;
    if (source.id != 0 && !nodes_[number].is_pinned && nodes_[number].root != source.root) {
      if (can_move(thread, number)) {
        move_to_trace(thread, depth, source.root, source.id);
      } else {
        ++not_moved_;
      }
    }
    pin(thread, depth);
    flow.last = passing_of(thread, number);
    return number;
  }

  /// Returns the flow, whose `last` is the span that it comes from, if there is one. `owner` is the async
  /// span that has its id.
  FlowTable::Flow& link_to_source(const Thread& thread, const Event& event, uint32_t number, uint32_t owner) {
    FlowTable::Flow& flow =
        flows_.find(flow_id_of(event), shm::hash_bytes(event.type->name), passing_of(thread, number));
    if (flow.last.id == 0 && owner != kNoSpan) flow.last = passing_of(thread, owner);
    if (flow.last.id != 0 && flow.last.id != span(number).id)
      add_link(nodes_[number], flow.last, event.type->name);
    return flow;
  }

  Passing passing_of(const Thread& thread, uint32_t number) {
    return {span(number).id, nodes_[number].root, span(number).name->hash, thread.process->shown_pid};
  }

  /// Descendants that have been written would be left behind in the old trace.
  bool can_move(Thread& thread, uint32_t number) {
    return held_by(thread).holds_all_since(nodes_[number].held_since);
  }

  void add_link(Node& node, const Passing& to, const std::string& flow) {
    if (node.links == kMostLinks) return void(++node.dropped_links);
    ++node.links;
    message_.clear();
    add_trace_id(message_, link::kTraceId, to.root);
    add_span_id(message_, link::kSpanId, to.id);
    Attributes(message_, link::kAttribute).add_text("shmtrace.flow", flow);
    protozero::pbf_writer(node.tail).add_message(span::kLink, message_);
  }

  void add_event(Node& node, const Event& event) {
    if (node.events == kMostEvents || node.tail.size() >= kMostEventBytes) return void(++node.dropped_events);
    ++node.events;
    message_.clear();
    protozero::pbf_writer message(message_);
    message.add_fixed64(event::kTime, wall_ns(event.time));
    message.add_string(event::kName, base::printable(event.type->name));
    Attributes(message_, event::kAttribute).add_fields(event);
    protozero::pbf_writer(node.tail).add_message(span::kEvent, message_);
  }

  static const std::string& thread_attributes(Thread& thread) {
    if (!thread.text_memo.empty()) return thread.text_memo;
    Attributes attributes(thread.text_memo, span::kAttribute);
    attributes.add_integer("thread.id", thread.tid);
    if (!thread.name().empty()) attributes.add_text("thread.name", thread.name());
    return thread.text_memo;
  }

  /// The result is valid until the next message is made.
  const std::string& encode(const Span& ended, const Node& node, const Ending& ending,
                            std::string_view more) {
    start_span(message_, node.root, ended.id, node.parent, wall_ns(ending.slice.begin),
               wall_ns(ending.slice.end));
    protozero::pbf_writer message(message_);
    message_.append(ended.name->text).append(ended.fields);
    Attributes attributes(message_, span::kAttribute);
    if (ending.fields != nullptr && !ending.fields->values.empty())
      attributes.add_fields(*ending.fields, ended.type);
    message_ += more;
    if (ending.off) {
      attributes.add_integer("shmtrace.on_cpu_ns", int64_t(ending.on_cpu_ns()))
          .add_integer("shmtrace.preempted_ns", int64_t(ending.off->preempted_ns))
          .add_integer("shmtrace.asleep_ns", int64_t(ending.off->asleep_ns));
    }
    if (!ending.remark.empty()) attributes.add_text("shmtrace.remark", ending.remark);
    message_ += node.tail;
    if (node.dropped_events != 0) message.add_uint32(span::kDroppedEvents, node.dropped_events);
    if (node.dropped_links != 0) message.add_uint32(span::kDroppedLinks, node.dropped_links);
    return message_;
  }

  std::vector<std::string> root_patterns_;
  std::vector<std::string> names_seen_;
  std::unordered_set<const EventClass*> root_classes_;  ///< Those of --root, and of coroutines.
  Requests requests_;
  FlowTable flows_;
  std::vector<Node> nodes_;                             ///< By the numbers of the spans.
  std::unordered_map<uint64_t, uint32_t> async_spans_;  ///< The open ones, by async_key().
  std::deque<HeldSpans> held_;
  std::vector<uint64_t> spare_held_;
  std::string message_;
  uint64_t events_outside_ = 0;
  uint64_t not_moved_ = 0;
  uint64_t largest_trace_ = 0;
  const std::string* largest_name_ = nullptr;
};

}  // namespace
}  // namespace shmtrace::ctl::otlp

namespace shmtrace::ctl {

Format otlp_format() {
  const auto options = std::make_shared<otlp::Options>();
  const auto define = [options](base::Command& command) -> std::vector<base::Argument> {
    return {
        command.option(
            "--root", "GLOB", options->roots,
            "otlp: these spans or functions each begin a trace, even inside another span. May be repeated."),
        command.size_option("--max-size", "SIZE", options->max_bytes,
                            "otlp: go on in a numbered file beyond this size. Default: 4M.",
                            {1024, uint64_t{64} << 20})};
  };
  return {.name = "otlp",
          .purpose = "OpenTelemetry spans",
          .kind = Format::Kind::kSpans,
          .endings = {".otlp"},
          .define = define,
          .has_numbered_files = true,
          .make = [options](const ExportRequest& request) {
            return std::make_unique<otlp::Otlp>(request, *options);
          }};
}

}  // namespace shmtrace::ctl
