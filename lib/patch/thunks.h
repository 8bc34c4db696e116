// The assembly code between patched code and the hooks, and the hooks that it calls.
//
// An optimised caller may keep a value in any register that it knows its callee to leave alone, so a thunk
// saves them all, with the flags. The hooks are built to use no vector register.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

/// As a thunk saved them, by the processor's numbers. Only a USDT site's has those that a callee preserves.
struct Registers {
  uint64_t general[16];
};

}  // namespace shmtrace::lib

#pragma GCC visibility push(hidden)
extern "C" {

// The values of shm::PadEntry, in order.
void shmtrace_call_thunk();
void shmtrace_probe_thunk();
void shmtrace_usdt_thunk();
void shmtrace_catch_thunk();
void shmtrace_loader_thunk();

/// Goes on with the function, and leaves its return address as it is.
void shmtrace_resume();

/// The hooks at a function's entry. `slot` holds its return address, and `body` goes on with it. They return
/// where to jump with that address popped: a stub, or shmtrace_resume().
uint64_t shmtrace_on_call(shmtrace::lib::Registers& registers, uint64_t* slot, const char* body);
uint64_t shmtrace_on_probe(shmtrace::lib::Registers& registers, uint64_t* slot, const char* body);
uint64_t shmtrace_on_catch(shmtrace::lib::Registers& registers, uint64_t* slot, const char* body);
uint64_t shmtrace_on_loader(shmtrace::lib::Registers& registers, uint64_t* slot, const char* body);
/// The hook at a return through a plain stub. `slot` holds the caller's address again.
void shmtrace_on_return(shmtrace::lib::Registers& registers, uint64_t* slot);
/// For these two, `link` holds the return address into the stub or the pad.
void shmtrace_on_probe_return(shmtrace::lib::Registers& registers, uint64_t* link);
void shmtrace_on_usdt(shmtrace::lib::Registers& registers, uint64_t* link, const char* place);
}
#pragma GCC visibility pop
