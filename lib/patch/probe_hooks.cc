// The hooks of --probe and --usdt.
#if defined(__x86_64__)

#include "lib/patch/call_hooks.h"
#include "lib/patch/open_probes.h"
#include "lib/patch/probes.h"
#include "lib/patch/slow_path.h"
#include "shm/bytes.h"

namespace shmtrace::lib {
namespace {

using shm::Operand;

void record_return(const Probe& probe, const Registers& registers) {
  if (is_on(probe.returned)) record_probe(probe, probe.returned, &probe.plan.result, registers);
}

}  // namespace

extern "C" uint64_t shmtrace_on_probe(Registers& registers, uint64_t* slot, const char* body) {
  slot[-1] = reinterpret_cast<uint64_t>(body);
  const auto resume = reinterpret_cast<uint64_t>(&shmtrace_resume);
  const Probe& probe = *shm::get<const Probe*>(body - sizeof(uint64_t));
  const StubChoice choice = is_on(probe.site) ? choose_stub(*slot, &probe) : StubChoice{};
  if (choice.stub == 0) return resume;
  const bool is_tail_call = stub_at(*slot) != 0;
  end_left_probes(is_tail_call ? slot : slot + 1);
  if (is_tail_call) close_probe(slot);
  // In a loop of tail calls, one call of the function ends where the next begins.
  if (choice.is_there) end_without_result(probe);
  registers.general[Operand::kStackPointer] = reinterpret_cast<uint64_t>(slot);
  record_probe(probe, probe.site, probe.plan.operands, registers);
  open_probe(slot, choice.stub);
  return choice.is_there ? resume : address_of_stub(choice.stub);
}

extern "C" void shmtrace_on_probe_return(Registers& registers, uint64_t* link) {
  const uint64_t* slot = link + 1;
  end_left_probes(slot);
  close_probe(slot);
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
