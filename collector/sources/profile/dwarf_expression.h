// Evaluates the DWARF expressions of unwind tables, as in PLTs, signal frames and realigned stacks.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "collector/sources/profile/thread_state.h"

namespace shmtrace::collector {

using ReadWord = std::function<std::optional<uint64_t>(uint64_t address)>;

/// `first` is on the stack to begin with. Nothing if a register or a word is not known, or the expression
/// branches or is damaged.
std::optional<uint64_t> evaluate_expression(std::string_view expression, uint64_t first,
                                            const Registers& registers, const ReadWord& read);

}  // namespace shmtrace::collector
