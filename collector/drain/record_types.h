// What each record id in one segment means.
#pragma once

#include <memory>
#include <vector>

#include "shm/view/catalogue.h"
#include "trace/ctf/event.h"

namespace shmtrace::collector {

class FunctionIds;
class StackIds;

struct RecordType {
  static constexpr uint32_t kNone = UINT32_MAX;

  /// A stretch of scalars, and the field of varying size after it, if any.
  struct Step {
    uint16_t scalar_bytes = 0;
    shm::FieldType then{};
    uint8_t unit = 1;
  };

  /// Sets `packed_size` if all the fields are scalars, and else `plan`.
  void bypass();

  /// The payload's size if its events need not be decoded for the sink; else kNone.
  uint32_t packed_size = kNone;
  uint32_t class_id = kNone;                  ///< The sink's.
  const FunctionIds* function_ids = nullptr;  ///< For a call: its address goes as one of these.
  const StackIds* stack_ids = nullptr;        ///< Likewise for a last field that is a call stack.
  std::vector<Step> plan;
  std::unique_ptr<const trace::EventClass> type;
  const shm::MarkerEntry* entry = nullptr;
};

class RecordTypes {
 public:
  explicit RecordTypes(shm::Catalogue& catalogue) : catalogue_(catalogue) {}

  /// Null if the id is no event's. Good until the next call.
  RecordType* find(uint32_t id);
  /// By id, with blanks for those that find() has not been asked for. Good until the next find().
  std::span<const RecordType> known() const { return types_; }

 private:
  shm::Catalogue& catalogue_;
  std::vector<RecordType> types_;
};

/// Fills `values` from the payload at `in`, and returns its end; null if it is not sound. Reads up to
/// kPayloadSlack bytes past `end`.
const char* decode_fields(const trace::EventClass& type, const char* in, const char* end,
                          shm::FieldValue* values);

}  // namespace shmtrace::collector
