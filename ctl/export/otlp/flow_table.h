// Remembers which span last passed each flow.
#pragma once

#include <cstdint>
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
  };

  /// The flow that `next` is about to pass. The reference is valid until the next call.
  Flow& find(uint64_t flow_id, const Passing& next) {
    if (recent_.size() >= kMostFlows) older_ = std::exchange(recent_, {});
    const auto [entry, is_new] = recent_.try_emplace(flow_id);
    Flow& flow = entry->second;
    if (const auto old = is_new ? older_.find(flow_id) : older_.end(); old != older_.end())
      flow = old->second;
    // Ids such as addresses are used again. A flow that comes back to a new span like its first is a new
    // flow.
    const bool is_like_first =
        next.name == flow.first.name && next.pid == flow.first.pid && next.id != flow.first.id;
    const bool has_been_elsewhere =
        flow.last.name != flow.first.name || flow.last.pid != flow.first.pid || flow.last.id == flow.first.id;
    if (flow.last.id == 0 || (is_like_first && has_been_elsewhere)) flow = {next, {}};
    return flow;
  }

 private:
  static constexpr size_t kMostFlows = 250'000;  ///< A flow is forgotten after up to twice as many others.

  std::unordered_map<uint64_t, Flow> recent_;
  std::unordered_map<uint64_t, Flow> older_;
};

}  // namespace shmtrace::ctl::otlp
