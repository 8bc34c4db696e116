// Formats call stacks.
#include "ctl/print/stack_format.h"

#include "base/json_line.h"

namespace shmtrace::ctl {

void append_stack_text(std::string& out, const trace::Stack& stack) {
  out += '[';
  for (size_t i = 0; i < stack.size(); ++i) {
    const trace::FunctionInfo& frame = *stack[i];
    base::append_text(i == 0 ? out : out += " <- ", frame.name);
    if (frame.file.empty()) continue;
    base::append_text(out += " (", std::string_view(frame.file).substr(frame.file.rfind('/') + 1));
    base::append_number(out += ':', frame.line);
    out += ')';
  }
  out += ']';
}

void append_stack_json(std::string& out, const trace::Stack& stack) {
  base::append_json_array(out, stack, [&](const trace::FunctionInfo* frame) {
    base::JsonLine object(out);
    object.add("function", frame->name);
    if (!frame->file.empty()) object.add("file", frame->file).add("line", frame->line);
    object.add("module", frame->module).add("address", frame->address).close();
  });
}

}  // namespace shmtrace::ctl
