// Turns LTTng-UST's description of an event into the runtime's, as the headers in shmtrace-lttng/ would have.

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cstring>
#include <utility>

#include "lib/lttng/stand_in/event.h"
#include "lib/lttng/stand_in/support.h"

namespace shmtrace::stand_in {
namespace {

using shm::FieldType;

template <class Type>
const Type& as(const lttng_ust_type_common* type) {
  return *reinterpret_cast<const Type*>(type);
}

std::span<const lttng_ust_event_field* const> fields_of(const lttng_ust_event_desc& description) {
  return {description.tp_class->fields, description.tp_class->nr_fields};
}

std::span<const lttng_ust_enum_entry* const> entries_of(const lttng_ust_type_common* type) {
  if (type->type != lttng_ust_type_enum) return {};
  const lttng_ust_enum_desc& labels = *as<struct lttng_ust_type_enum>(type).desc;
  return {labels.entries, labels.nr_entries};
}

/// A field in the runtime's terms. Its type is 0 if it has none there.
struct Converted {
  shmtrace_lttng_field field{};
  bool is_swapped = false;
};

Converted convert_integer(const lttng_ust_type_common* type) {
  if (type->type != lttng_ust_type_integer) return {};
  const auto& integer = as<struct lttng_ust_type_integer>(type);
  if (integer.size < 8 || integer.size > 64 || !std::has_single_bit(integer.size)) return {};
  const int narrowest = integer.signedness != 0 ? SHMTRACE_I_TYPE_I8 : SHMTRACE_I_TYPE_U8;
  return {{nullptr, nullptr, 0, uint8_t(narrowest + std::countr_zero(integer.size / 8)),
           uint8_t(integer.base == 16 ? SHMTRACE_I_LTTNG_HEX : 0)},
          integer.reverse_byte_order != 0};
}

Converted of_type(int type) { return {{nullptr, nullptr, 0, uint8_t(type), 0}}; }

template <class List>
Converted convert_list(const List& list, uint8_t style, uint32_t length) {
  if (list.encoding != lttng_ust_string_encoding_none) return of_type(SHMTRACE_I_TYPE_STRING);
  const Converted item = convert_integer(list.elem_type);
  if (item.field.type == 0) return {};
  return {{nullptr, nullptr, length, uint8_t(item.field.type | SHMTRACE_I_TYPE_ARRAY),
           uint8_t(item.field.style | style | (item.is_swapped ? SHMTRACE_I_LTTNG_NETWORK : 0))}};
}

Converted convert(const lttng_ust_type_common* type) {
  switch (type->type) {
    case lttng_ust_type_enum:
      return convert_integer(as<struct lttng_ust_type_enum>(type).container_type);
    case lttng_ust_type_float: {
      const unsigned digits = as<struct lttng_ust_type_float>(type).mant_dig;
      return of_type(digits == FLT_MANT_DIG   ? SHMTRACE_I_TYPE_F32
                     : digits == DBL_MANT_DIG ? SHMTRACE_I_TYPE_F64
                                              : 0);
    }
    case lttng_ust_type_string:
      return of_type(SHMTRACE_I_TYPE_STRING);
    case lttng_ust_type_array:
      return convert_list(as<struct lttng_ust_type_array>(type), SHMTRACE_I_LTTNG_FIXED,
                          as<struct lttng_ust_type_array>(type).length);
    case lttng_ust_type_sequence:
      return convert_list(as<struct lttng_ust_type_sequence>(type), SHMTRACE_I_LTTNG_COUNTED, 0);
    default:
      return convert_integer(type);
  }
}

// Lays an Event and its lists out in the memory that size_of_event() measured.
class EventBuilder {
 public:
  EventBuilder(const lttng_ust_event_desc& description, char* memory)
      : description_(description),
        free_(memory),
        event_(*take<Event>(1)),
        fields_(take<shmtrace_lttng_field>(fields_of(description).size() + 1)),
        steps_(take<Step>(fields_of(description).size())),
        unwritten_(take<Step>(fields_of(description).size())) {}

  Event* build() {
    char* name = take<char>(size_of_name(description_));
    stpcpy(stpcpy(stpcpy(name, description_.probe_desc->provider_name), ":"), description_.event_name);
    const auto fields = fields_of(description_);
    for (size_t i = 0; i < fields.size(); ++i) {
      const bool is_length = i + 1 < fields.size() && fields[i + 1]->type->type == lttng_ust_type_sequence;
      if (add_field(*fields[i], is_length ? fields[i + 1] : nullptr)) continue;
      warn({"tracepoint ", name, " stays off: the type of its field '", fields[i]->name,
            "' is not supported"});
      return nullptr;
    }
    if (field_count_ > shm::kMaxFields) {
      warn({"tracepoint ", name, " stays off: it has more than 56 fields"});
      return nullptr;
    }
    choose_entry();
    event_.steps = steps_;
    event_.unwritten = {unwritten_, unwritten_count_};
    event_.description = &description_;
    describe_marker(name);
    return &event_;
  }

  static size_t size_of_name(const lttng_ust_event_desc& description) {
    return strlen(description.probe_desc->provider_name) + strlen(description.event_name) + 2;
  }
  template <class T>
  static size_t size_of(size_t count) {
    return shm::round_up(count * sizeof(T), 8);
  }

 private:
  template <class T>
  T* take(size_t count) {
    return reinterpret_cast<T*>(std::exchange(free_, free_ + size_of<T>(count)));
  }

  // `sequence` is the field whose length this is, if any.
  bool add_field(const lttng_ust_event_field& from, const lttng_ust_event_field* sequence) {
    auto [field, is_swapped] = convert(from.type);
    if (field.type == 0) return false;
    const auto type = FieldType(field.type);
    const bool has_length =
        from.type->type == lttng_ust_type_array || from.type->type == lttng_ust_type_sequence;
    const Step step{type, is_swapped, uint16_t(field_count_ * sizeof(shmtrace_value)), filter_offset_,
                    has_length};
    if (sequence == nullptr) filter_offset_ += has_length ? 2 * sizeof(uint64_t) : sizeof(uint64_t);

    if (from.nowrite != 0) {
      if (sequence != nullptr || shm::is_array(type)) return true;  // No filter can read these.
      field.style |= SHMTRACE_I_LTTNG_UNWRITTEN;
      if (type == FieldType::kString) field.type = SHMTRACE_I_TYPE_CSTRING;
      unwritten_[unwritten_count_++] = step;
    } else if (sequence != nullptr && shm::is_array(FieldType(convert(sequence->type).field.type))) {
      steps_[step_count_++].type = Step::kIgnored;
      return true;
    } else {
      steps_[step_count_++] = step;
      if (!shm::is_scalar(type)) event_.most_bytes += kMostCopied;
    }
    field.name = from.name;
    field.labels = labels_of(from.type);
    fields_[field_count_++] = field;
    return true;
  }

  const shmtrace_lttng_label* labels_of(const lttng_ust_type_common* type) {
    const auto entries = entries_of(type);
    if (entries.empty()) return nullptr;
    auto* labels = take<shmtrace_lttng_label>(entries.size() + 1);
    std::ranges::transform(entries, labels, [](const lttng_ust_enum_entry* entry) {
      return shmtrace_lttng_label{entry->string, entry->start.value, entry->end.value,
                                  (entry->options & LTTNG_UST_ENUM_ENTRY_OPTION_IS_AUTO) != 0};
    });
    return labels;
  }

  void choose_entry() {
    size_t size = 0;
    bool is_plain = field_count_ <= shm::kMaxSiteFields;
    bool is_packed = is_plain;
    for (const shmtrace_lttng_field& field : std::span(fields_, field_count_)) {
      size += shm::unit_size(FieldType(field.type));
      is_packed &= shm::is_scalar(FieldType(field.type));
      is_plain &= (field.style & (SHMTRACE_I_LTTNG_UNWRITTEN | SHMTRACE_I_LTTNG_NETWORK)) == 0;
    }
    if (!is_packed || size > 4 * sizeof(uint64_t)) {
      event_.entry = is_plain ? Entry::kListed : Entry::kDescribed;
      return;
    }
    event_.entry = size <= 2 * sizeof(uint64_t) ? Entry::kTwoWords : Entry::kFourWords;
    uint16_t place = 0;
    for (const std::span<Step> steps :
         {std::span(steps_, step_count_), std::span(unwritten_, unwritten_count_)}) {
      for (Step& step : steps) step.place = std::exchange(place, place + shm::unit_size(step.type));
    }
  }

  // The level and the URI are weak references in the provider, and so may be null.
  void describe_marker(const char* name) {
    shmtrace_lttng_event& marker = event_.marker;
    marker.site.flag = offsetof(shmtrace_site, unregistered);
    marker.site.unregistered = 1;
    event_.marker_class.fields = fields_;
    marker.type = &event_.marker_class;
    marker.name = name;
    // No tracepoint that was built with our own headers has this signature, so none takes it for its
    // provider.
    marker.signature = "prebuilt";
    if (description_.model_emf_uri != nullptr) marker.uri = *description_.model_emf_uri;
    if (description_.loglevel == nullptr || *description_.loglevel == nullptr) return;
    event_.level = uint8_t(std::clamp(**description_.loglevel, 0, SHMTRACE_I_LTTNG_LEVELS - 1));
    marker.level = &event_.level;
  }

  const lttng_ust_event_desc& description_;
  char* free_;
  Event& event_;
  shmtrace_lttng_field* fields_;
  Step* steps_;
  Step* unwritten_;
  size_t field_count_ = 0;
  size_t step_count_ = 0;
  size_t unwritten_count_ = 0;
  uint16_t filter_offset_ = 0;
};

}  // namespace

size_t size_of_event(const lttng_ust_event_desc& description) {
  const size_t count = fields_of(description).size();
  size_t size = sizeof(Event) + EventBuilder::size_of<shmtrace_lttng_field>(count + 1) +
                2 * EventBuilder::size_of<Step>(count) +
                EventBuilder::size_of<char>(EventBuilder::size_of_name(description));
  for (const lttng_ust_event_field* field : fields_of(description)) {
    if (const size_t labels = entries_of(field->type).size())
      size += EventBuilder::size_of<shmtrace_lttng_label>(labels + 1);
  }
  return size;
}

Event* describe_event(const lttng_ust_event_desc& description, char* memory) {
  return EventBuilder(description, memory).build();
}

}  // namespace shmtrace::stand_in
