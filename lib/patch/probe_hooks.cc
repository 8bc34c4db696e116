// The hooks of --probe and --usdt.
#if defined(__x86_64__)

#include <utility>

#include "lib/patch/call_hooks.h"
#include "lib/patch/probes.h"
#include "lib/patch/slow_path.h"
#include "shm/bytes.h"

namespace shmtrace::lib {
namespace {

using shm::Operand;

// The thread's innermost calls that have a probe. They serve only to end the spans of calls that an exception
// or a jump has left. It is small, since dlopen fails for a library that wants much static TLS.
class OpenProbes {
 public:
  void push(const uint64_t* slot, uint32_t stub) {
    const uint32_t at = top_ = (top_ + 1) % kSize;
    count_ += count_ < kSize ? 1 : 0;
    slots_[at] = reinterpret_cast<uint64_t>(slot);
    stubs_[at] = stub;
  }

  /// Forgets the call at `slot`. If that is not the innermost, its place is kept with no stub.
  void pop(const uint64_t* slot) {
    for (uint32_t depth = 0; depth < count_; ++depth) {
      const uint32_t at = (top_ + kSize - depth) % kSize;
      if (slots_[at] != reinterpret_cast<uint64_t>(slot)) continue;
      stubs_[at] = 0;
      if (depth == 0) take();
      return;
    }
  }

  /// Ends the calls whose place on the stack is just below `slot`. One that is further may be a fiber's.
  void end_calls_below(const uint64_t* slot) {
    constexpr uint64_t kSmallestStack = 8192;
    while (count_ != 0 && reinterpret_cast<uint64_t>(slot) - slots_[top_] - 1 < kSmallestStack)
      end_innermost();
  }

  static void end_without_result(const Probe& probe) {
    constexpr Operand kTrue{.value = 1, .place = Operand::kConstant};
    static constexpr Registers kUnread{};
    if (is_on(probe.unwound)) record_probe(probe, probe.unwound, &kTrue, kUnread);
  }

 private:
  static constexpr uint32_t kSize = 16;

  void end_innermost() {
    for (uint32_t stub = take(); stub != 0; stub = shmtrace_stub_table[stub].earlier) {
      if (const Probe* probe = shmtrace_stub_table[stub].probe()) end_without_result(*probe);
    }
  }

  uint32_t take() {
    count_ -= count_ != 0 ? 1 : 0;  // A signal handler may have taken the last.
    return stubs_[std::exchange(top_, (top_ + kSize - 1) % kSize)];
  }

  uint64_t slots_[kSize];
  uint32_t stubs_[kSize];
  uint32_t top_;
  uint32_t count_;
};

constinit thread_local OpenProbes open_probes [[gnu::tls_model("initial-exec")]] = {};

void record_return(const Probe& probe, const Registers& registers) {
  const bool is_float = probe.plan.result_type == shm::FieldType::kF64;
  const Operand result{.place = is_float ? Operand::kVector : Operand::kRegister, .base = Registers::kRax};
  if (is_on(probe.returned)) record_probe(probe, probe.returned, &result, registers);
}

}  // namespace

extern "C" uint64_t shmtrace_on_probe(Registers& registers, uint64_t* slot, const char* body) {
  slot[-1] = reinterpret_cast<uint64_t>(body);
  const auto resume = reinterpret_cast<uint64_t>(&shmtrace_resume);
  const Probe& probe = *shm::get<const Probe*>(body - sizeof(uint64_t));
  const StubChoice choice = is_on(probe.site) ? choose_stub(*slot, &probe) : StubChoice{};
  if (choice.stub == 0) return resume;
  const bool is_tail_call = stub_at(*slot) != 0;
  open_probes.end_calls_below(is_tail_call ? slot : slot + 1);
  if (is_tail_call) open_probes.pop(slot);
  // In a loop of tail calls, one call of the function ends where the next begins.
  if (choice.is_there) OpenProbes::end_without_result(probe);
  registers.general[Operand::kStackPointer] = reinterpret_cast<uint64_t>(slot);
  record_probe(probe, probe.site, probe.plan.operands, registers);
  open_probes.push(slot, choice.stub);
  return choice.is_there ? resume : address_of_stub(choice.stub);
}

extern "C" void shmtrace_on_probe_return(Registers& registers, uint64_t* link) {
  const uint64_t* slot = link + 1;
  open_probes.end_calls_below(slot);
  open_probes.pop(slot);
  for (uint32_t stub = stub_at(*link); stub != 0; stub = shmtrace_stub_table[stub].earlier) {
    const Probe* probe = shmtrace_stub_table[stub].probe();
    // A call that came after the probe, in a chain of tail calls, shares its stub and must end before it.
    if (probe != nullptr && shmtrace_stub_table[stub].earlier != 0)
      slowly([&] {
        shmtrace_patched_exit(reinterpret_cast<uint64_t>(slot), address_of_stub(stub) + kStubCallSize);
      });
    probe != nullptr ? record_return(*probe, registers) : end_call(slot);
  }
}

extern "C" void shmtrace_on_usdt(Registers& registers, uint64_t* link, const char* place) {
  const Probe& probe = *shm::get<const Probe*>(place);
  if (!is_on(probe.site)) return;
  // Above the return address lie the pad's copy of %rax and the red zone.
  registers.general[Operand::kStackPointer] = reinterpret_cast<uint64_t>(link + 2) + shm::kRedZone;
  record_probe(probe, probe.site, probe.plan.operands, registers);
}

}  // namespace shmtrace::lib

#endif
