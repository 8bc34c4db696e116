// Gets a thread's registers and stack from a perf sample, or from /proc.
#include "collector/sources/profile/thread_state.h"

#include <linux/perf_event.h>

#include "collector/sources/perf/proc_files.h"
#include "shm/text.h"
#include "shm/unwind/dwarf_reader.h"

namespace shmtrace::collector {
namespace {

#ifdef __x86_64__
// The kernel's order is ax, bx, cx, dx, si, di, bp, sp, ip, then seven that we leave out, then r8 to r15.
constexpr uint64_t kSampledRegisters = 0xff01ff;
constexpr std::array<uint8_t, kPcRegister + 1> kSampledOrder = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                                8, 9, 10, 11, 12, 13, 14, 15};
constexpr uint64_t dwarf_number_of_sampled(uint64_t index) { return kSampledOrder[index]; }
#else
constexpr uint64_t kSampledRegisters = (uint64_t{2} << kPcRegister) - 1;
constexpr uint64_t dwarf_number_of_sampled(uint64_t index) { return index; }
#endif

}  // namespace

uint64_t sampled_registers() { return kSampledRegisters; }

ThreadState state_in_sample(int32_t tid, std::string_view sampled) {
  ThreadState state{tid};
  shm::DwarfReader in(sampled);
  if (in.fixed<uint64_t>() != PERF_SAMPLE_REGS_ABI_64) return state;
  for (uint64_t index = 0; index <= kPcRegister; ++index)
    state.registers.set(dwarf_number_of_sampled(index), in.fixed<uint64_t>());
  // The room for the stack is followed by how much of it the kernel could fill.
  const std::string_view room = in.take(in.fixed<uint64_t>());
  state.stack = room.substr(0, in.fixed<uint64_t>());
  return state;
}

// The line is "running", or else ends in "0xSP 0xPC".
std::optional<ThreadState> state_of_sleeper(int32_t tid, uint64_t size, std::string& copy) {
  const std::string line = bytes_at(open_proc_file(tid, "syscall"), 0, 256);
  const size_t pc = line.rfind('x');
  const size_t sp = pc != std::string::npos && pc != 0 ? line.rfind('x', pc - 1) : std::string::npos;
  if (sp == std::string::npos) return std::nullopt;
  ThreadState state{tid};
  state.registers.set(kPcRegister, shm::leading_number(std::string_view(line).substr(pc + 1), 16));
  state.registers.set(shm::kStackPointerRegister,
                      shm::leading_number(std::string_view(line).substr(sp + 1), 16));
  state.stack = copy = bytes_at(open_proc_file(tid, "mem"), state.registers.sp(), size);
  return state;
}

}  // namespace shmtrace::collector
