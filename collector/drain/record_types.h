// What each record id in one segment means.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "shm/view/catalogue.h"
#include "trace/ctf/event.h"

namespace shmtrace::collector {

class FunctionIds;
class StackIds;

struct RecordType {
  static constexpr uint32_t kNone = UINT32_MAX;

  /// One step in copying a payload: some scalars, and then at most one field of varying size.
  struct Step {
    uint16_t scalar_bytes = 0;
    shm::FieldType then{};
    uint8_t unit = 1;
  };

  /// Lets events of this type take the fast path (packed_run.h). Sets `packed_size` if all the fields are
  /// scalars, and otherwise `plan`.
  void bypass();

  /// The payload's size, if it can be copied as it is; otherwise kNone.
  uint32_t packed_size = kNone;
  uint32_t class_id = kNone;                  ///< Its id in the trace, which the sink sets.
  const FunctionIds* function_ids = nullptr;  ///< For a call: the cache that turns its address into a number.
  const StackIds* stack_ids = nullptr;        ///< The same, if the last field is a call stack.
  uint32_t class_id_with_cpu = kNone;  ///< That of its events with a CPU, once those can take the fast path.
  std::vector<Step> plan;
  std::unique_ptr<const trace::EventClass> type;
  const shm::MarkerEntry* entry = nullptr;
};

class RecordTypes {
 public:
  explicit RecordTypes(shm::Catalogue& catalogue) : catalogue_(catalogue) {}

  /// Returns null if no event has that id. The result is valid until the next call.
  RecordType* find(uint32_t id);
  /// The type of a shm::TimedEndRecord that ends a scope with this id, or null. It is not among known().
  RecordType* find_timed_end(uint32_t id);
  /// The types by id, with blank ones for ids that find() has not seen. Valid until the next find().
  std::span<const RecordType> known() const { return types_; }

 private:
  shm::Catalogue& catalogue_;
  std::vector<RecordType> types_;
  std::map<uint32_t, RecordType> timed_ends_;
};

/// Fills `values` from the payload at `in`. Returns its end, or null if it is invalid. It may read up to
/// kPayloadSlack bytes past `end`.
const char* decode_fields(const trace::EventClass& type, const char* in, const char* end,
                          shm::FieldValue* values);

}  // namespace shmtrace::collector
