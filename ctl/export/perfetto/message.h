// Writes a protobuf message into a RecordBuffer. It gives the bytes that protozero's writer does, faster:
// that one appends byte by byte, and moves each nested message once its length is known.
#pragma once

#include <bit>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>
#include <utility>

#include "ctl/export/record_buffer.h"
#include "shm/bytes.h"

namespace shmtrace::ctl::perfetto {

/// A message is complete when it is destroyed, and its parent must not be added to before then. An empty one
/// is left out.
class Message {
 public:
  [[gnu::always_inline]] Message(RecordBuffer& buffer, uint32_t field)
      : buffer_(&buffer), tag_at_(buffer.size()) {
    // One byte is kept for the length, which nearly always suffices.
    buffer.end_at(put_tag(field, Wire::length_delimited) + 1);
    body_at_ = buffer.size();
  }
  Message(Message& parent, uint32_t field) : Message(*parent.buffer_, field) {}
  Message(Message&& other) noexcept
      : buffer_(std::exchange(other.buffer_, nullptr)), tag_at_(other.tag_at_), body_at_(other.body_at_) {}
  Message& operator=(Message&&) = delete;
  [[gnu::always_inline]] ~Message() {
    if (buffer_ == nullptr) return;
    const size_t size = buffer_->size() - body_at_;
    if (size == 0 || size >= 128) [[unlikely]] {
      close_unusually(size);
    } else {
      *buffer_->at(body_at_ - 1) = char(size);
    }
  }

  /// For any integer, bool or enum. A signed one is extended to 64 bits.
  template <class Number>
  [[gnu::always_inline]] void add_number(uint32_t field, Number number) {
    buffer_->end_at(put_varint(put_tag(field, Wire::varint), static_cast<uint64_t>(number)));
  }
  void add_fixed64(uint32_t field, uint64_t bits) {
    buffer_->end_at(shm::put(put_tag(field, Wire::fixed64), bits));
  }
  void add_double(uint32_t field, double number) { add_fixed64(field, std::bit_cast<uint64_t>(number)); }
  /// Also for a message that is encoded already.
  void add_string(uint32_t field, std::string_view bytes) {
    buffer_->end_at(put_varint(put_tag(field, Wire::length_delimited), bytes.size()));
    buffer_->append(bytes);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  [[gnu::always_inline]] static char* put_varint(char* out, uint64_t number) {
    return out + protozero::add_varint_to_buffer(out, number);
  }
  // It leaves room for a number.
  [[gnu::always_inline]] char* put_tag(uint32_t field, Wire type) {
    return put_varint(buffer_->room(size_t{2} * protozero::max_varint_length), field << 3 | uint32_t(type));
  }

  [[gnu::noinline]] void close_unusually(size_t size) {
    if (size == 0) return buffer_->end_at(buffer_->at(tag_at_));
    const auto more = size_t(protozero::length_of_varint(size)) - 1;
    buffer_->end_at(buffer_->room(more) + more);
    std::memmove(buffer_->at(body_at_ + more), buffer_->at(body_at_), size);
    put_varint(buffer_->at(body_at_ - 1), size);
  }

  RecordBuffer* buffer_;
  size_t tag_at_;
  size_t body_at_ = 0;
};

}  // namespace shmtrace::ctl::perfetto
