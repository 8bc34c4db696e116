// Merges and ranks the call stacks of live blocks.
#include "ctl/report/heap/live_stacks.h"

#include <algorithm>
#include <functional>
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
      summed.back().amount += stack.amount;
    }
  }
  const auto size_of = [](const LiveStack& stack) {
    return std::pair(int64_t(stack.amount.bytes), stack.amount.blocks());
  };
  std::erase_if(summed,
                [&](const LiveStack& stack) { return size_of(stack) <= std::pair<int64_t, int64_t>(); });
  std::ranges::stable_sort(summed, std::greater<>(), size_of);
  summed.resize(std::min(summed.size(), kKeptStacks));
  summed.shrink_to_fit();
  stacks = std::move(summed);
}

}  // namespace shmtrace::ctl
