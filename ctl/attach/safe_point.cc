// Sorts a thread's frames by the module that they are in.
#ifdef __x86_64__

#include "ctl/attach/safe_point.h"

#include <algorithm>

#include "ctl/attach/system_calls.h"

namespace shmtrace::ctl {
namespace {

// libc's functions that hold none of its locks, at any depth: not when they call the program back, nor when a
// signal interrupts them. A server may start its workers from a signal handler, as PostgreSQL 15 does.
constexpr const char* kHarmlessFunctions[] = {"accept",
                                              "accept4",
                                              "clock_gettime",
                                              "clock_nanosleep",
                                              "epoll_pwait",
                                              "epoll_wait",
                                              "nanosleep",
                                              "pause",
                                              "poll",
                                              "ppoll",
                                              "pselect",
                                              "pthread_mutex_lock",
                                              "pthread_sigmask",
                                              "read",
                                              "recv",
                                              "recvfrom",
                                              "recvmsg",
                                              "sched_yield",
                                              "select",
                                              "sigprocmask",
                                              "sigsuspend",
                                              "sleep",
                                              "syscall",
                                              "usleep",
                                              "wait4"};

constexpr char kInLibc[] = "inside libc";
constexpr char kUnknownCode[] = "in code without unwind tables, or on a fiber";

}  // namespace

SafePoints::SafePoints(const ProcessImage& image, const Glibc& glibc)
    : libc_(glibc.libc.range),
      main_stack_(image.main_stack()),
      restorer_(glibc.restorer),
      unwinder_(image.pid()) {
  for (const ImageModule& module : image.modules()) {
    Code code = Code::kProgram;
    if (module.path == glibc.libc.path || module.path == "[vdso]") {
      code = Code::kLibc;
    } else if (module.path == glibc.loader.path) {
      code = Code::kLoader;
    } else if (image.find(module, "malloc")) {
      has_own_allocator_ |= &module == image.executable();
      if (&module != image.executable()) code = Code::kAllocator;
    } else if (module.name().starts_with("libshmtrace")) {
      code = module.name().starts_with("libshmtrace.so") ? Code::kRuntime : Code::kOurOther;
    }
    modules_.emplace_back(module.range, code);
  }
  for (const char* name : kHarmlessFunctions) {
    if (const auto range = image.find(glibc.libc, name)) harmless_.push_back(*range);
  }
}

SafePoints::Code SafePoints::code_at(uint64_t address) const {
  const auto found =
      std::ranges::find_if(modules_, [&](const auto& module) { return module.first.holds(address); });
  return found != modules_.end() ? found->second : Code::kUnknown;
}

bool SafePoints::is_harmless(uint64_t address) const {
  return std::ranges::any_of(harmless_, [&](const AddressRange& range) { return range.holds(address); });
}

// For a place where the thread was interrupted, by us or by a signal.
const char* SafePoints::objection_to_place(uint64_t address) const {
  switch (code_at(address)) {
    case Code::kLoader:
      return "in the loader";
    case Code::kAllocator:
      return "in the allocator";
    case Code::kRuntime:
    case Code::kOurOther:
      return "in shmtrace's libraries";
    case Code::kUnknown:
      return kUnknownCode;
    default:
      return nullptr;
  }
}

// Removes the frames with which libc starts a thread: clone and start_thread, or _start and one or two above
// it. False if the stack does not end so. It is then a fiber's, which may be small, or libc is ending the
// thread.
bool SafePoints::drop_base(std::span<const uint64_t>& frames) const {
  if (frames.empty()) return false;
  const bool is_main = code_at(frames.back()) != Code::kLibc;
  if (is_main) frames = frames.first(frames.size() - 1);
  size_t in_libc = 0;
  for (; !frames.empty() && code_at(frames.back()) == Code::kLibc; ++in_libc)
    frames = frames.first(frames.size() - 1);
  return in_libc == 2 || (is_main && in_libc == 1);
}

const char* SafePoints::objection_to_frames(std::span<const uint64_t> frames, bool is_waiting,
                                            uint64_t stack) const {
  // drop_base() has left a frame outside libc at the end.
  for (size_t at = 0; at < frames.size(); ++at) {
    const Code code = code_at(frames[at]);
    if (frames[at] == restorer_) {
      // An alternate signal stack may have no room for our frame.
      if (!main_stack_.holds(stack) || objection_to_place(frames[at + 1]) != nullptr)
        return "in a signal handler";
      is_waiting = false;
    } else if (code == Code::kLibc) {
      // What counts is the function through which this part of the stack entered libc.
      if (code_at(frames[at + 1]) == Code::kLibc && frames[at + 1] != restorer_) continue;
      if (!is_waiting && !is_harmless(frames[at])) return kInLibc;
      if (code_at(frames[at + 1]) == Code::kRuntime) return objection_to_place(frames[at + 1]);
    } else if (code == Code::kLoader || code == Code::kAllocator) {
      return objection_to_place(frames[at]);
    } else {
      is_waiting = false;
    }
  }
  return nullptr;
}

const char* SafePoints::objection(const HeldThread& thread) {
  constexpr uint64_t kCodeSegmentOf64Bits = 0x33;
  if (!thread.is_undisturbed()) return "taking a signal";
  const Registers registers = thread.registers();
  if (registers.cs != kCodeSegmentOf64Bits) return kUnknownCode;
  if (const char* objection = objection_to_place(registers.rip)) return objection;
  const CallKind kind = kind_of(thread.interrupted_call());
  if (has_own_allocator_ && kind != CallKind::kWait)
    return "perhaps in the allocator, which is part of the executable";
  // Most stops of a busy thread end here, and are the shorter for not unwinding.
  if (libc_.holds(registers.rip) && kind == CallKind::kOther && !is_harmless(registers.rip)) return kInLibc;
  if (thread.is_in_rseq()) return "in a restartable sequence";
  const std::vector<uint64_t> stack = unwinder_.unwind(registers);
  std::span<const uint64_t> frames = stack;
  if (!drop_base(frames) || frames.empty())
    return code_at(registers.rip) == Code::kLibc ? kInLibc : kUnknownCode;
  return objection_to_frames(frames, kind == CallKind::kWait || kind == CallKind::kSleep, registers.rsp);
}

}  // namespace shmtrace::ctl

#endif
