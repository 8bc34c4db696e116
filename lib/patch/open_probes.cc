// Keeps each thread's list of probed calls. A signal handler may use the list at any moment, so an entry is
// one word, and no memory is ever unmapped.
#if defined(__x86_64__)

#include "lib/patch/open_probes.h"

#include <algorithm>
#include <atomic>

#include "lib/core/patch_support.h"
#include "lib/patch/slow_path.h"
#include "lib/patch/stubs.h"

namespace shmtrace::lib {
namespace {

struct OpenProbe {
  uint64_t slot_words : 46;
  uint64_t stub : 18;  // 0 if the call has returned while later ones are open, as between fibers.

  uint64_t slot() const { return uint64_t{slot_words} * 8; }
};

// The first entries are in static TLS, of which a library that dlopen loads gets little. A thread that needs
// more borrows a block. Calls that get no entry are still recorded, and a report guesses any end they lack.
constexpr uint32_t kOwnEntries = 24;
constexpr uint32_t kBlockEntries = 1024;

struct Block {
  std::atomic<bool> is_taken;
  OpenProbe entries[kBlockEntries];
};
constinit Block blocks[64] = {};

struct OpenProbes {
  OpenProbe own[kOwnEntries];
  uint32_t count;
  uint8_t block;
  bool has_block;

  OpenProbe& at(uint32_t index) {
    return index < kOwnEntries ? own[index] : blocks[block].entries[(index - kOwnEntries) % kBlockEntries];
  }

  bool has_room() {
    if (count < kOwnEntries) [[likely]]
      return true;
    for (uint8_t next = 0; !has_block && next < std::size(blocks); ++next) {
      block = next;
      has_block = !blocks[next].is_taken.load() && !blocks[next].is_taken.exchange(true);
    }
    return has_block && count < kOwnEntries + kBlockEntries;
  }

  void cut_to(uint32_t size) {
    at(size) = {};
    count = size;
    if (size == 0 && has_block) [[unlikely]] {
      has_block = false;
      blocks[block].is_taken.store(false);
    }
  }
};
constinit thread_local OpenProbes list [[gnu::tls_model("initial-exec")]] = {};

[[gnu::noinline]] bool are_on_own_stack(uint64_t one, uint64_t other) {
  bool are = false;
  slowly([&] { are = shmtrace_patched_is_own_stack(one) && shmtrace_patched_is_own_stack(other); });
  return are;
}

bool was_left(OpenProbe call, uint64_t in_use) {
  // A call that is further below may be a fiber's.
  constexpr uint64_t kSmallestStack = 8192;
  const uint64_t slot = call.slot();
  if (call.stub == 0) return true;
  if (slot < in_use) return in_use - slot <= kSmallestStack || are_on_own_stack(slot, in_use);
  // Another page might not be mapped.
  if ((slot ^ (in_use - 1)) >= 4096) return false;
  const uint64_t word = *reinterpret_cast<const uint64_t*>(slot);
  return stub_at(word) == 0 && word != shmtrace_stub_table[call.stub].caller;
}

}  // namespace

void open_probe(const uint64_t* slot, uint32_t stub) {
  if (!list.has_room()) return;
  // A signal handler that comes between these steps may drop the entry while it is still empty.
  const uint32_t index = list.count++;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  list.at(index) = {reinterpret_cast<uint64_t>(slot) / 8, stub};
  std::atomic_signal_fence(std::memory_order_seq_cst);
  list.count = index + 1;
}

void close_probe(const uint64_t* slot) {
  const uint32_t count = list.count;
  for (uint32_t index = count; index-- > count - std::min(count, kOwnEntries);) {
    if (list.at(index).slot() != reinterpret_cast<uint64_t>(slot)) continue;
    list.at(index).stub = 0;
    if (index + 1 == count) list.cut_to(index);
    return;
  }
}

void end_left_probes(const uint64_t* slot) {
  for (uint32_t count = 0; (count = list.count) != 0;) {
    const OpenProbe call = list.at(count - 1);
    if (!was_left(call, reinterpret_cast<uint64_t>(slot))) return;
    list.cut_to(count - 1);
    for (uint32_t stub = call.stub; stub != 0; stub = shmtrace_stub_table[stub].earlier) {
      if (const Probe* probe = shmtrace_stub_table[stub].probe()) end_without_result(*probe);
    }
  }
}

void end_without_result(const Probe& probe) {
  constexpr shm::Operand kTrue{.value = 1, .place = shm::Operand::kConstant};
  static constexpr Registers kUnread{};
  if (is_on(probe.unwound)) record_probe(probe, probe.unwound, &kTrue, kUnread);
}

}  // namespace shmtrace::lib

#endif
