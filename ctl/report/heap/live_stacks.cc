// Merges and ranks the call stacks of live blocks.
#include "ctl/report/heap/live_stacks.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace shmtrace::ctl {
namespace {

constexpr size_t kKeptStacks = 10;

// Addresses are left out, since a compiler may make several calls of one line.
bool is_earlier_path(const LiveStack& a, const LiveStack& b) {
  const auto place = [](const trace::FunctionInfo* frame) {
    return std::tie(frame->name, frame->file, frame->line);
  };
  return std::ranges::lexicographical_compare(a.frames, b.frames, {}, place, place);
}

}  // namespace

void keep_largest(std::vector<LiveStack>& stacks) {
  std::ranges::sort(stacks, is_earlier_path);
  std::vector<LiveStack> summed;
  for (LiveStack& stack : stacks) {
    if (summed.empty() || is_earlier_path(summed.back(), stack)) {
      summed.push_back(std::move(stack));
    } else {
      summed.back().blocks += stack.blocks;
      summed.back().bytes += stack.bytes;
    }
  }
  std::stable_sort(summed.begin(), summed.end(), [](const LiveStack& a, const LiveStack& b) {
    return std::tie(b.bytes, b.blocks) < std::tie(a.bytes, a.blocks);
  });
  summed.resize(std::min(summed.size(), kKeptStacks));
  summed.shrink_to_fit();
  stacks = std::move(summed);
}

}  // namespace shmtrace::ctl
