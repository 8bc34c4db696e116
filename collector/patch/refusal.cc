// Words the reasons for leaving code alone.
#include "collector/patch/refusal.h"

namespace shmtrace::collector {

std::string_view explain(Refusal refusal) {
  switch (refusal) {
    case Refusal::kNone:
      return "";
    case Refusal::kPart:
      return "it is a part of another function";
    case Refusal::kMaybePart:
      return "it may be a part of another function";
    case Refusal::kStart:
      return "it has no caller to return to";
    case Refusal::kNoUnwindTable:
      return "it has no unwind table";
    case Refusal::kUndecodable:
      return "some of it is not machine code";
    case Refusal::kOddCalls:
      return "it calls or returns in an unusual way";
    case Refusal::kReadsReturn:
      return "it uses its return address, or jumps to a function that does";
    case Refusal::kUnwinder:
      return "it is part of an unwinder";
    case Refusal::kLoopsToEntry:
      return "a loop in it jumps to its first instruction";
    case Refusal::kImmovable:
      return "its first instruction cannot be moved";
    case Refusal::kCrowded:
      return "it is too close to other code that is patched";
    case Refusal::kClone:
      return "it is a copy whose arguments the compiler has changed";
    case Refusal::kNotANop:
      return "its note does not point at a nop";
    case Refusal::kBadArguments:
      return "it lacks an argument that was named, or keeps it in an unknown place";
    case Refusal::kLibc:
      return "libc's functions are patched only by their exact, public names";
    case Refusal::kSystem:
      return "it belongs to the loader, an unwinder, a sanitizer or shmtrace";
    case Refusal::kWalksStacks:
      return "its language's runtime looks up the return addresses on the stack";
    case Refusal::kHoldsRuntime:
      return "it exports a static libshmtrace; link it with the shared one";
    case Refusal::kBadUnwinder:
      return "the process has libunwind.so.8 or a copy of it, which cannot unwind a patched call";
    case Refusal::kBytesDiffer:
      return "a debugger or another tracer has changed its code";
    case Refusal::kNoLanding:
      return "only a one-byte jump is safe there, and it would land on memory that is in use or kept for the "
             "heap";
    case Refusal::kNoMemory:
      return "the process has no memory near it";
    case Refusal::kNotWritable:
      return "the kernel does not let the process change its code";
    case Refusal::kShadowStack:
      return "the process has a shadow stack";
    case Refusal::kNotAsked:
      return "a process did not ask for its patches, or did not wait for them";
  }
  return "";
}

Refusal refusal_of(shm::PatchOutcome outcome) {
  switch (outcome) {
    case shm::PatchOutcome::kDone:
      return Refusal::kNone;
    case shm::PatchOutcome::kBytesDiffer:
      return Refusal::kBytesDiffer;
    case shm::PatchOutcome::kNoLanding:
      return Refusal::kNoLanding;
    case shm::PatchOutcome::kNotWritable:
      return Refusal::kNotWritable;
    case shm::PatchOutcome::kShadowStack:
      return Refusal::kShadowStack;
    default:
      return Refusal::kNoMemory;
  }
}

}  // namespace shmtrace::collector
