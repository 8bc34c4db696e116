// Lays the frame out as the kernel does for a signal handler:
//
//   | return address | ucontext | siginfo | ... | XSAVE area, aligned to 64 | magic | ... | red zone |
#ifdef __x86_64__

#include "ctl/attach/signal_frame.h"

#include <cpuid.h>
#include <sys/ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "ctl/attach/system_calls.h"

namespace shmtrace::ctl {
namespace {

constexpr uint64_t kRedZone = 128;
constexpr size_t kSoftwareBytes = 464;  // Where, in an XSAVE area, the kernel describes that area.
constexpr size_t kComponentsInUse = 512;
constexpr size_t kFirstComponent = 576;
constexpr unsigned kTileData = 18;  // A thread's frames have room for it only once it has used AMX.

struct KernelFrame {
  uint64_t return_address;
  uint64_t flags;
  uint64_t link;
  stack_t alternate_stack;
  mcontext_t machine;
  uint64_t signal_mask;
  siginfo_t unused;
};

template <class Value>
void put_bytes(std::string& bytes, size_t offset, const Value& value) {
  memcpy(&bytes[offset], &value, sizeof value);
}

size_t size_with(uint64_t components) {
  size_t end = kFirstComponent;
  for (unsigned component = 2; component < 64; ++component) {
    if ((components >> component & 1) == 0) continue;
    unsigned size = 0, offset = 0, unused = 0;
    __cpuid_count(0xd, component, size, offset, unused, unused);
    end = std::max<size_t>(end, offset + size);
  }
  return end;
}

// The kernel restores only the SSE registers, unless the area has these marks at its start and at its end.
std::string marked_for_sigreturn(std::string area) {
  uint64_t components = 0;  // ptrace puts the enabled ones here.
  uint64_t in_use = 0;
  memcpy(&components, &area[kSoftwareBytes], sizeof components);
  memcpy(&in_use, &area[kComponentsInUse], sizeof in_use);
  if ((in_use >> kTileData & 1) == 0) components &= ~(uint64_t{1} << kTileData);
  // CPUID is slow in a virtual machine.
  static const size_t size_without_tiles = size_with(components & ~(uint64_t{1} << kTileData));
  const size_t size =
      (components >> kTileData & 1) != 0 ? area.size() : std::min(area.size(), size_without_tiles);
  _fpx_sw_bytes description{};
  description.magic1 = FP_XSTATE_MAGIC1;
  description.extended_size = static_cast<uint32_t>(size + FP_XSTATE_MAGIC2_SIZE);
  description.xstate_bv = components;
  description.xstate_size = static_cast<uint32_t>(size);
  put_bytes(area, kSoftwareBytes, description);
  // Some kernels look for the second mark at the size that they would have used themselves.
  const size_t whole = area.size();
  area.resize(whole + FP_XSTATE_MAGIC2_SIZE);
  for (const size_t end : {size, whole}) put_bytes(area, end, uint32_t{FP_XSTATE_MAGIC2});
  return area;
}

// rt_sigreturn does not restart a system call, so the registers must lead to its instruction again.
mcontext_t machine_context(Registers r) {
  if (static_cast<int64_t>(r.orig_rax) >= 0 && asks_for_restart(r.rax)) {
    r.rax = r.orig_rax;
    r.rip -= kSystemCallSize;
  }
  const uint64_t segments = r.cs | r.ss << 48;
  const unsigned long long in_frame_order[] = {r.r8,  r.r9,  r.r10, r.r11,    r.r12,   r.r13, r.r14,
                                               r.r15, r.rdi, r.rsi, r.rbp,    r.rbx,   r.rdx, r.rax,
                                               r.rcx, r.rsp, r.rip, r.eflags, segments};
  mcontext_t context{};
  memcpy(context.gregs, in_frame_order, sizeof in_frame_order);
  return context;
}

}  // namespace

SignalFrame make_signal_frame(const ThreadState& state, uint64_t restorer) {
  constexpr uint64_t kHasXstateAndStackSegment = 7;
  const std::string area = marked_for_sigreturn(state.extended);
  const uint64_t area_address = (state.registers.rsp - kRedZone - area.size()) & ~uint64_t{63};
  const uint64_t address = ((area_address - sizeof(KernelFrame)) & ~uint64_t{15}) - 8;

  KernelFrame frame{};
  frame.return_address = restorer;
  frame.flags = kHasXstateAndStackSegment;
  // Invalid, so that the kernel keeps whatever alternate stack the thread has.
  frame.alternate_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
  frame.machine = machine_context(state.registers);
  frame.machine.fpregs = reinterpret_cast<fpregset_t>(area_address);
  frame.signal_mask = state.signal_mask;

  std::string bytes(area_address - address, '\0');
  put_bytes(bytes, 0, frame);
  return {address, bytes + area};
}

}  // namespace shmtrace::ctl

#endif
