#include "ctl/print/stack_format.h"

#include "base/json_line.h"

namespace shmtrace::ctl {

void append_stack_text(std::string& out, const collector::Stack& stack) {
  out += '[';
  for (size_t i = 0; i < stack.size(); ++i) {
    const collector::FunctionInfo& frame = *stack[i];
    append_text(i == 0 ? out : out += " <- ", frame.name);
    if (frame.file.empty()) continue;
    append_text(out += " (", std::string_view(frame.file).substr(frame.file.rfind('/') + 1));
    append_number(out += ':', frame.line);
    out += ')';
  }
  out += ']';
}

void append_stack_json(std::string& out, const collector::Stack& stack) {
  append_json_array(out, stack, [&](const collector::FunctionInfo* frame) {
    JsonLine object(out);
    object.add("function", frame->name);
    if (!frame->file.empty()) object.add("file", frame->file).add("line", frame->line);
    object.add("module", frame->module).add("address", frame->address).close();
  });
}

}  // namespace shmtrace::ctl
