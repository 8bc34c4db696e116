// Remembers which span last passed each flow.
#pragma once

#include <cstdint>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace shmtrace::ctl::otlp {

/// A span at the moment when it passes a flow.
struct Passing {
  uint64_t id = 0;
  uint64_t root = 0;  ///< The id of the span with which its trace began.
  uint64_t name = 0;  ///< A hash.
  int32_t pid = 0;
};

class FlowTable {
 public:
  struct Flow {
    Passing first;
    Passing last;  ///< Its id is 0 while the flow is new.
    uint64_t second_name = 0;
  };

  /// The flow that `next` is about to pass. The reference is valid until the next call.
  Flow& find(uint64_t flow_id, uint64_t flow_name, const Passing& next) {
    if (recent_.size() >= kMostFlows) older_ = std::exchange(recent_, {});
    const auto [entry, is_new] = recent_.try_emplace(flow_id);
    Flow& flow = entry->second;
    if (const auto old = is_new ? older_.find(flow_id) : older_.end(); old != older_.end())
      flow = old->second;
    // Ids such as addresses are used again, so a flow that comes to a span of the kind that begins flows is a
    // new one.
    const bool is_like_first = next.name == flow.first.name && next.pid == flow.first.pid;
    const bool is_in_first = flow.last.id == flow.first.id;
    const bool has_been_elsewhere =
        flow.last.name != flow.first.name || flow.last.pid != flow.first.pid || is_in_first;
    const bool begins_flows =
        (is_like_first && has_been_elsewhere) || beginners_.contains({flow_name, next.name, next.pid});
    if (flow.last.id == 0 || (begins_flows && next.id != flow.first.id && next.id != flow.last.id))
      return flow = {next, {}, 0};
    // In get, job, put, job, the second job shows that put is of the same kind as get.
    if (next.name == flow.second_name && flow.last.name != flow.second_name && !is_in_first &&
        beginners_.size() < kMostFlows) {
      for (const Passing& each : {flow.first, flow.last}) beginners_.insert({flow_name, each.name, each.pid});
      flow.first = flow.last;
    }
    if (flow.second_name == 0 && next.id != flow.first.id) flow.second_name = next.name;
    return flow;
  }

 private:
  static constexpr size_t kMostFlows = 250'000;  ///< A flow is forgotten after up to twice as many others.

  std::unordered_map<uint64_t, Flow> recent_;
  std::unordered_map<uint64_t, Flow> older_;
  std::set<std::tuple<uint64_t, uint64_t, int32_t>>
      beginners_;  ///< The names of a flow and of a span, and a pid.
};

}  // namespace shmtrace::ctl::otlp
