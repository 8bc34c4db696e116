// The hooks of --patch: they find the return stub, and have libshmtrace record the call.
#if defined(__x86_64__)

#include "lib/patch/call_hooks.h"
#include "lib/core/patch_support.h"
#include "lib/patch/open_probes.h"
#include "lib/patch/slow_path.h"
#include "lib/patch/thunks.h"
#include "shm/bytes.h"

namespace shmtrace::lib {

[[gnu::noinline]] uint32_t add_stub_slowly(StubEntry wanted) {
  uint32_t stub = 0;
  slowly([&] { stub = add_stub(wanted); });
  return stub;
}

void end_call(const uint64_t* slot) {
  const auto address = reinterpret_cast<uint64_t>(slot);
  if (!shmtrace_patched_try_exit(address)) [[unlikely]]
    slowly([=] { shmtrace_patched_exit(address, 0); });
}

extern "C" [[gnu::flatten]] uint64_t shmtrace_on_call(Registers& /*registers*/, uint64_t* slot,
                                                      const char* body) {
  slot[-1] = reinterpret_cast<uint64_t>(body);
  const auto resume = reinterpret_cast<uint64_t>(&shmtrace_resume);
  const StubChoice choice = choose_stub(*slot, nullptr);
  if (choice.stub == 0) [[unlikely]]
    return resume;
  const PatchedCall call{reinterpret_cast<uint64_t>(body) + shm::get<int32_t>(body - sizeof(int32_t)),
                         reinterpret_cast<uint64_t>(slot), address_of_stub(choice.stub) + kStubCallSize,
                         shmtrace_stub_table[choice.stub].caller, choice.is_there};
  Tried tried = shmtrace_patched_try_enter(call);
  if (tried == Tried::kFailed) [[unlikely]]
    slowly([&] { tried = shmtrace_patched_enter(call) ? Tried::kWantsExit : Tried::kSkipped; });
  return tried == Tried::kWantsExit && !choice.is_there ? address_of_stub(choice.stub) : resume;
}

extern "C" [[gnu::flatten]] void shmtrace_on_return(Registers& /*registers*/, uint64_t* slot) {
  end_call(slot);
}

extern "C" uint64_t shmtrace_on_catch(Registers& /*registers*/, uint64_t* slot, const char* body) {
  slot[-1] = reinterpret_cast<uint64_t>(body);
  slowly([=] { shmtrace_patched_catch(reinterpret_cast<uint64_t>(slot)); });
  end_left_probes(slot + 1);
  return reinterpret_cast<uint64_t>(&shmtrace_resume);
}

// The loader searches on behalf of the module that called it. A chain of tail calls that leads here loses its
// stub, and so ends as if a jump had left it.
extern "C" uint64_t shmtrace_on_loader(Registers& /*registers*/, uint64_t* slot, const char* body) {
  slot[-1] = reinterpret_cast<uint64_t>(body);
  if (const uint32_t stub = stub_at(*slot)) *slot = shmtrace_stub_table[stub].caller;
  return reinterpret_cast<uint64_t>(&shmtrace_resume);
}

}  // namespace shmtrace::lib

#endif
