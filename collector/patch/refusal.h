// The reasons for leaving a function or a USDT site alone.
#pragma once

#include <cstdint>
#include <string_view>

#include "shm/patch_plan.h"

namespace shmtrace::collector {

enum class Refusal : uint8_t {
  kNone,
  kPart,
  kMaybePart,
  kStart,
  kNoUnwindTable,
  kUndecodable,
  kOddCalls,
  kReadsReturn,
  kUnwinder,
  kLoopsToEntry,
  kImmovable,
  kCrowded,
  kClone,
  kNotANop,
  kBadArguments,
  // Of a whole module.
  kLibc,
  kSystem,
  kWalksStacks,
  kHoldsRuntime,
  kBadUnwinder,
  // From the process.
  kBytesDiffer,
  kNoLanding,
  kNoMemory,
  kNotWritable,
  kShadowStack,
  kNotAsked,
};

/// Like "it reads its return address"; empty for kNone.
std::string_view explain(Refusal refusal);
Refusal refusal_of(shm::PatchOutcome outcome);

constexpr bool is_of_module(Refusal refusal) {
  return refusal >= Refusal::kLibc && refusal <= Refusal::kBadUnwinder;
}

}  // namespace shmtrace::collector
