// Gives libdw the registers and the memory of a thread that we hold ourselves.
#ifdef __x86_64__

#include "ctl/attach/remote_stack.h"

#include <elfutils/libdwfl.h>

#include <iterator>
#include <utility>

#include "ctl/attach/process_image.h"

namespace shmtrace::ctl {

struct RemoteUnwinder::State {
  static constexpr size_t kMostFrames = 2048;

  int32_t pid;
  Dwfl* session = nullptr;
  const Registers* registers = nullptr;
  std::vector<uint64_t> frames{};

  // The unwind tables are in the modules themselves. libdw's own search might ask a debuginfod server.
  static int find_no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                                GElf_Word, char**) {
    return -1;
  }
  static pid_t next_thread(Dwfl*, void* state, void** thread) {
    return std::exchange(*thread, state) == nullptr ? static_cast<State*>(state)->pid : 0;
  }
  static bool read_word(Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* state) {
    return read_memory(static_cast<State*>(state)->pid, address, word, sizeof *word);
  }
  static bool give_registers(Dwfl_Thread* thread, void* state) {
    const Registers& r = *static_cast<State*>(state)->registers;
    const Dwarf_Word in_dwarf_order[] = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                         r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
    return dwfl_thread_state_registers(thread, 0, std::size(in_dwarf_order), in_dwarf_order);
  }
  static int add_frame(Dwfl_Frame* frame, void* state) {
    std::vector<uint64_t>& frames = static_cast<State*>(state)->frames;
    Dwarf_Addr address = 0;
    if (!dwfl_frame_pc(frame, &address, nullptr) || frames.size() == kMostFrames) return DWARF_CB_ABORT;
    frames.push_back(address);
    return DWARF_CB_OK;
  }
};

RemoteUnwinder::RemoteUnwinder(int32_t pid) : state_(new State{pid}) {
  static constexpr Dwfl_Callbacks kFiles = {dwfl_linux_proc_find_elf, State::find_no_debug_file, nullptr,
                                            nullptr};
  static constexpr Dwfl_Thread_Callbacks kThreads = {State::next_thread,    nullptr, State::read_word,
                                                     State::give_registers, nullptr, nullptr};
  Dwfl* session = dwfl_begin(&kFiles);
  if (session != nullptr && dwfl_linux_proc_report(session, pid) == 0 &&
      dwfl_report_end(session, nullptr, nullptr) == 0 &&
      dwfl_attach_state(session, nullptr, pid, &kThreads, state_.get())) {
    state_->session = session;
  } else {
    dwfl_end(session);
  }
}

RemoteUnwinder::~RemoteUnwinder() { dwfl_end(state_->session); }

std::vector<uint64_t> RemoteUnwinder::unwind(const Registers& registers) {
  state_->registers = &registers;
  state_->frames.clear();
  const bool is_whole =
      state_->session != nullptr &&
      dwfl_getthread_frames(state_->session, state_->pid, State::add_frame, state_.get()) == 0;
  return is_whole ? state_->frames : std::vector<uint64_t>();
}

}  // namespace shmtrace::ctl

#endif
