// Samples memory, descriptors and shared files in each round of the soak, and checks that they level off.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "test/support/support.h"

namespace shmtrace::test {

// Each thing that must level off, as it was in each round.
using Samples = std::map<std::string, std::vector<int64_t>>;

inline void sample_process(Samples& samples, const std::string& who, const std::string& pid) {
  const std::string status = read_file("/proc/" + pid + "/status");
  const std::string label = "RssAnon:";
  samples[who + " KiB"].push_back(std::stoll(status.substr(status.find(label) + label.size())));
  samples[who + " descriptors"].push_back(std::ssize(list_directory("/proc/" + pid + "/fd")));
}

inline void sample_directory(Samples& samples, const std::string& directory) {
  int64_t bytes = 0;
  const Args names = list_directory(directory);
  for (const std::string& name : names) {
    struct stat status {};
    if (stat((directory + "/" + name).c_str(), &status) == 0) bytes += 512 * status.st_blocks;
  }
  samples["shared KiB"].push_back(bytes / 1024);
  samples["shared files"].push_back(std::ssize(names));
}

// The middle of the run against its end. The slack is for a short run, in which little has settled.
inline void expect_level(const Samples& samples) {
  for (auto [what, values] : samples) {
    const size_t third = values.size() / 3;
    const auto median_from = [&, &values = values](size_t first) {
      std::sort(&values[first], &values[first] + third);
      return values[first + third / 2];
    };
    const int64_t middle = median_from(third);
    const int64_t end = median_from(2 * third);
    std::printf("%-24s %8ld in the middle, %8ld at the end\n", what.c_str(), middle, end);
    // Up to 128 crashed processes' segments are kept on purpose, and a short run is still gathering them.
    constexpr int64_t kSegments = 128 + 50 + 16;
    const int64_t kept = what == "shared files" ? kSegments : what == "shared KiB" ? kSegments * 128 : 0;
    EXPECT_LE(end, std::max(kept, middle + middle / 4 + (what.ends_with("KiB") ? 512 : 0))) << what;
  }
}

}  // namespace shmtrace::test
