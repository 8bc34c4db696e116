// Applies the format of a SHMTRACE_PRINTF to its fields.
#pragma once

#include <string>

#include "trace/ctf/event.h"

namespace shmtrace::ctl {

/// The most that a width, or a number's precision, can ask for.
inline constexpr int kMaxPrintfWidth = 512;

/// Appends what printf would write, not yet escaped. The format is not trusted: a value of the wrong type is
/// shown as what it is, and `%n`, an unknown conversion and one without a value are copied as they stand.
void append_printf_message(std::string& out, const trace::Event& event);

}  // namespace shmtrace::ctl
