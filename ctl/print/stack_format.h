// A call stack, innermost first, as text or as JSON.
#pragma once

#include <string>

#include "trace/ctf/event.h"

namespace shmtrace::ctl {

/// Like `[grow (table.c:12) <- main (main.c:40)]`.
void append_stack_text(std::string& out, const trace::Stack& stack);

/// An array of objects: function, module, address and, where they are known, file and line.
void append_stack_json(std::string& out, const trace::Stack& stack);

}  // namespace shmtrace::ctl
