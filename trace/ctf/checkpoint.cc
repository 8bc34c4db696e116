// Encodes and decodes a writer's checkpoint.
#include "trace/ctf/checkpoint.h"

#include <fmt/core.h>
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"

namespace shmtrace::trace {
namespace {

constexpr uint64_t kMagic = 0x3174'706b'636d'6873;  // "shmckpt1"
constexpr size_t kMaxCheckpointBytes = size_t{1} << 30;

/// A file may go on past `size`, with the remains of a longer checkpoint.
struct Header {
  uint64_t magic = kMagic;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

/// Takes a word at a time, because a commit must be cheap. A change in one word always changes the sum.
uint64_t checksum(std::string_view bytes) {
  uint64_t sum = bytes.size();
  const auto mix = [&](uint64_t word) { sum = std::rotl((sum ^ word) * 0x9e37'79b9'7f4a'7c15, 29); };
  for (; bytes.size() >= sizeof(uint64_t); bytes.remove_prefix(sizeof(uint64_t)))
    mix(get<uint64_t>(bytes.data()));
  for (const char byte : bytes) mix(uint8_t(byte));
  return sum;
}

struct Encoder {
  std::string& out;

  template <typename T>
  void value(const T& item) {
    out.append(reinterpret_cast<const char*>(&item), sizeof item);
  }
  template <typename Container>
  void sequence(const Container& items) {
    value(uint64_t{items.size()});
    if (!items.empty())
      out.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof items[0]);
  }
};

struct Decoder {
  std::string_view in;
  bool failed = false;

  template <typename T>
  void value(T& item) {
    failed = failed || in.size() < sizeof item;
    if (failed) return;
    item = get<T>(in.data());
    in.remove_prefix(sizeof item);
  }
  template <typename Container>
  void sequence(Container& items) {
    uint64_t count = 0;
    value(count);
    failed = failed || count > in.size() / sizeof items[0];
    if (failed) return;
    items.resize(count);
    for (auto& item : items) value(item);
  }
};

/// The order of a checkpoint's parts, for both directions.
template <typename Coder, typename State>
void code(Coder& coder, State& checkpoint) {
  coder.value(checkpoint.sequence);
  coder.value(checkpoint.identity);
  coder.value(checkpoint.seed);
  coder.value(checkpoint.chunk);
  coder.value(checkpoint.chunk_first_write);
  coder.value(checkpoint.totals);
  coder.value(checkpoint.info.clock_offset_ns);
  coder.sequence(checkpoint.info.host);
  coder.sequence(checkpoint.info.session);
  for (auto& lanes : checkpoint.lanes) coder.sequence(lanes);
  coder.sequence(checkpoint.progress);
}

std::optional<Checkpoint> decode(std::string_view bytes) {
  Decoder decoder{bytes};
  Header header;
  decoder.value(header);
  if (decoder.failed || header.magic != kMagic || header.size > decoder.in.size()) return std::nullopt;
  decoder.in = decoder.in.substr(0, header.size);
  if (checksum(decoder.in) != header.checksum) return std::nullopt;
  Checkpoint checkpoint;
  code(decoder, checkpoint);
  if (decoder.failed) return std::nullopt;
  return checkpoint;
}

}  // namespace

std::string checkpoint_path(const std::string& directory, size_t file) {
  return join_path(join_path(directory, kExtrasName), fmt::format("checkpoint-{}", file));
}

void encode_checkpoint(const Checkpoint& checkpoint, std::string& out) {
  out.resize(sizeof(Header));
  Encoder encoder{out};
  code(encoder, checkpoint);
  const std::string_view body = std::string_view(out).substr(sizeof(Header));
  put(out.data(), Header{.size = body.size(), .checksum = checksum(body)});
}

std::optional<Checkpoint> read_checkpoint(const std::string& directory) {
  std::optional<Checkpoint> latest;
  for (size_t file = 0; file < kCheckpointFiles; ++file) {
    auto found = decode(read_file_start(checkpoint_path(directory, file), kMaxCheckpointBytes));
    if (found && (!latest || found->sequence > latest->sequence)) latest = std::move(found);
  }
  return latest;
}

}  // namespace shmtrace::trace
