// Compresses every regular file under a directory, in memory, on several threads. Three markers trace it:
//
//   shmtrace record -o trace -- compress /usr/include
//   shmtrace print trace

#include <shmtrace/shmtrace.h>
#include <zlib.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace {

constexpr int kMaxThreads = 256;

// The files that no thread has taken yet. Symbolic links are not followed.
class Queue {
 public:
  explicit Queue(const std::string& directory) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
      if (!entry.is_symlink() && entry.is_regular_file()) paths_.push_back(entry.path());
    }
  }

  std::optional<std::string> take() {
    const std::lock_guard lock(mutex_);
    if (paths_.empty()) return std::nullopt;
    std::string path = std::move(paths_.back());
    paths_.pop_back();
    const size_t depth = paths_.size();
    SHMTRACE_COUNTER("queue:depth", depth);
    return path;
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> paths_;
};

struct Totals {
  std::atomic<uint64_t> files;
  std::atomic<uint64_t> bytes_in;
  std::atomic<uint64_t> bytes_out;
  std::atomic<bool> failed;
};

void compress_file(const std::string& path, Totals& totals) {
  SHMTRACE_SCOPE("compress:file", path);

  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category());
  z_stream stream{};
  if (deflateInit(&stream, Z_BEST_SPEED) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, deflateEnd);

  Bytef input[1 << 16];
  Bytef output[1 << 16];
  for (bool last = false; !last;) {
    stream.next_in = input;
    stream.avail_in = std::fread(input, 1, sizeof input, file.get());
    if (std::ferror(file.get())) throw std::system_error(errno, std::generic_category());
    last = std::feof(file.get());
    do {
      stream.next_out = output;
      stream.avail_out = sizeof output;
      deflate(&stream, last ? Z_FINISH : Z_NO_FLUSH);
    } while (stream.avail_out == 0);
  }

  const uint64_t bytes_in = stream.total_in;
  const uint64_t bytes_out = stream.total_out;
  SHMTRACE_EVENT("compress:done", path, bytes_in, bytes_out);
  totals.files += 1;
  totals.bytes_in += bytes_in;
  totals.bytes_out += bytes_out;
}

void work(Queue& queue, Totals& totals) {
  while (const auto path = queue.take()) {
    try {
      compress_file(*path, totals);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "compress: %s: %s\n", path->c_str(), error.what());
      totals.failed = true;
    }
  }
}

bool parse_threads(const char* text, int& threads) {
  const char* end = text + std::strlen(text);
  const auto [rest, error] = std::from_chars(text, end, threads);
  return error == std::errc() && rest == end && threads >= 1 && threads <= kMaxThreads;
}

}  // namespace

int main(int argc, char** argv) try {
  int threads = 4;
  const bool has_option = argc == 4 && std::strcmp(argv[1], "-j") == 0;
  if (has_option ? !parse_threads(argv[2], threads) : argc != 2 || argv[1][0] == '-') {
    std::fprintf(stderr, "usage: compress [-j N] DIR    (N threads, 1 to %d)\n", kMaxThreads);
    return 2;
  }

  Queue queue(argv[argc - 1]);
  Totals totals{};
  {
    std::vector<std::jthread> workers(threads);
    for (auto& worker : workers) worker = std::jthread([&] { work(queue, totals); });
  }
  std::printf("%" PRIu64 " files, %" PRIu64 " bytes in, %" PRIu64 " bytes out\n", totals.files.load(),
              totals.bytes_in.load(), totals.bytes_out.load());
  return totals.failed ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "compress: %s\n", error.what());
  return 1;
}
