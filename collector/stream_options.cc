// Defines the output and rotation options, and words a recording's summary.
#include "collector/stream_options.h"

#include <fmt/core.h>

#include <cctype>
#include <memory>

#include "base/printable.h"
#include "base/units.h"
#include "shm/directory.h"
#include "shm/view/advice.h"
#include "shm/view/output_path.h"

namespace shmtrace::collector {

base::Argument define_output(base::Command& command, std::string& output, bool& force,
                             const std::string& help) {
  const base::Argument argument = command.option("-o,--output", "DIR", output, help);
  command.flag("--force", force, "Replace a trace that is in DIR already.");
  return argument;
}

base::Argument StreamOptions::define(base::Command& command, const std::string& output_help) {
  const base::Argument argument = define_output(command, output, force, output_help);
  command.size_option("--rotate-size", "SIZE", rotate_size, "Start a new chunk when one reaches this size.",
                      kRotateSizeRange);
  command.duration_option("--rotate-every", "T", rotate_every_ns, "Start a new chunk this often.",
                          kRotateEveryRange);
  command.number_option("--keep", "N", keep, "Keep only the newest N chunks.", kKeepRange);
  return argument;
}

void StreamOptions::define_on_chunk(base::Command& command) {
  command.option("--on-chunk", "TEXT", on_chunk,
                 "Run this shell command for each finished chunk, whose path is in $SHMTRACE_TRACE. "
                 "$SHMTRACE_TRACE_ID tells one trace from another.");
}

trace::Rotation StreamOptions::rotation() const {
  if (keep != 0 && rotate_size == 0 && rotate_every_ns == 0 && on_chunk.empty())
    throw std::invalid_argument("--keep needs --rotate-size or --rotate-every");
  return {rotate_size, rotate_every_ns, static_cast<uint32_t>(keep), !on_chunk.empty()};
}

std::string StreamOptions::absolute_output() const {
  if (output.empty()) throw std::invalid_argument("the output directory's name is empty");
  shm::refuse_url(output);
  const auto path = std::make_unique<shm::Path>();
  shm::make_absolute(output, *path);
  return path->overflowed() ? output : path->c_str();
}

std::string path_argument(const std::string& path) {
  const std::string word = path.starts_with('-') ? fmt::format("./{}", path) : path;
  if (base::printable(word) == word) return shm::shell_word(word);
  // The log would escape such bytes. A slash at the end keeps the shell from dropping a final newline.
  std::string escaped;
  for (const unsigned char byte : word)
    escaped += std::isalnum(byte) != 0 ? std::string(1, char(byte)) : fmt::format("\\{:03o}", byte);
  return fmt::format("\"$(printf '{}{}')\"", escaped, word.ends_with('\n') ? "/" : "");
}

std::string describe_losses(const uint64_t (&lost)[shm::kLossCauses]) {
  uint64_t total = 0;
  std::string causes;
  for (size_t cause = 0; cause < shm::kLossCauses; ++cause) {
    if (lost[cause] == 0) continue;
    total += lost[cause];
    causes += fmt::format("{}{} {}", causes.empty() ? "" : ", ", shm::name_of(shm::LossCause(cause)),
                          base::format_count(lost[cause]));
  }
  return fmt::format("{} lost{}", base::format_count(total),
                     causes.empty() ? "" : fmt::format(" ({})", causes));
}

std::string summarise(const Tally& tally, uint64_t bytes, const std::string& directory) {
  return fmt::format(
      "{} {}, {}, {} in {}{}", base::format_count(tally.kept), tally.kept == 1 ? "event" : "events",
      describe_losses(tally.lost), base::format_size(bytes), directory,
      tally.waited_ns != 0
          ? fmt::format("; threads waited {} for the collector", base::format_duration(tally.waited_ns))
          : "");
}

}  // namespace shmtrace::collector
