// Folded stacks: a line for each call path, with its weight.

#include <span>

#include "base/escape.h"
#include "base/number.h"
#include "ctl/export/profile.h"

namespace shmtrace::ctl {
namespace {

class Folded final : public Profile {
 public:
  Folded(OutputFile& file, Weight weight) : Profile(weight), file_(file) {}

 private:
  void write(const std::vector<Path>& paths, const std::vector<uint32_t>& order) override {
    std::string line;
    std::vector<size_t> sizes{0};  // Of the line, by depth.
    for (const uint32_t index : std::span(order).subspan(1)) {
      const Path& path = paths[index];
      sizes.resize(path.depth);
      line.resize(sizes.back());
      if (path.depth > 1) line += ';';
      for (const char c : base::escape_text(name_of(path).text)) c == ';' ? line += "\\x3b" : line += c;
      sizes.push_back(line.size());
      if (path.self == 0) continue;
      base::append_number(file_.text().append(line) += ' ', path.self);
      file_.text() += '\n';
      file_.spill();
    }
  }

  OutputFile& file_;
};

}  // namespace

Format folded_format() {
  const auto make = [](const ExportRequest& request) {
    return std::make_unique<Folded>(request.output.as_file(), request.weight);
  };
  return {.name = "folded",
          .purpose = "call paths as text",
          .kind = Format::Kind::kProfile,
          .endings = {".folded"},
          .make = make};
}

}  // namespace shmtrace::ctl
