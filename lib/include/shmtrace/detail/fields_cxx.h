/* Finds the type and value of a field in C++. fields_c.h defines the same macros for C. */
#ifndef SHMTRACE_DETAIL_FIELDS_CXX_H
#define SHMTRACE_DETAIL_FIELDS_CXX_H

#include "values.h"

/* The header may be included inside extern "C". */
extern "C++" {

#include <type_traits>

namespace shmtrace::detail {

template <int Type>
struct Field {
  shmtrace_value value;
  SHMTRACE_I_INLINED const Field* address() const { return this; }
};

template <int Type>
SHMTRACE_I_INLINED constexpr int type_of(const Field<Type>* /*unused*/) {
  return Type;
}

template <class T>
constexpr bool kIsObject = std::is_class_v<T> || std::is_union_v<T>;

/// Knows std::string and std::string_view by their shape, which spares every user their headers.
template <class T, class = void>
struct IsString : std::false_type {};
template <class T>
struct IsString<T, std::void_t<typename T::traits_type, decltype(T::npos)>>
    : std::is_same<typename T::value_type, char> {};

template <class T>
SHMTRACE_I_INLINED constexpr int scalar_type() {
  if constexpr (std::is_enum_v<T>) {
    return scalar_type<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return SHMTRACE_I_TYPE_BOOL;
  } else if constexpr (std::is_integral_v<T>) {
    return SHMTRACE_I_INTEGER_TYPE(sizeof(T), std::is_signed_v<T>);
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::is_same_v<T, float> ? SHMTRACE_I_TYPE_F32 : SHMTRACE_I_TYPE_F64;
  } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return SHMTRACE_I_TYPE_POINTER;
  } else {
    return SHMTRACE_I_UNSUPPORTED;
  }
}

template <class T>
SHMTRACE_I_INLINED constexpr int array_type() {
  constexpr int kElement = scalar_type<std::remove_cv_t<T>>();
  if constexpr (kElement == SHMTRACE_I_UNSUPPORTED) {
    return SHMTRACE_I_UNSUPPORTED;
  } else {
    return SHMTRACE_I_ARRAY_TYPE(kElement, static_cast<int>(sizeof(T)));
  }
}

/// By value, because no reference binds to every bit-field, packed member and volatile object.
template <class T, std::enable_if_t<!kIsObject<T>, int> = 0>
SHMTRACE_I_INLINE auto field([[maybe_unused]] T value) {
  constexpr int kType =
      std::is_same_v<T, char*> || std::is_same_v<T, const char*> ? SHMTRACE_I_TYPE_CSTRING : scalar_type<T>();
  if constexpr (kType == SHMTRACE_I_UNSUPPORTED || std::is_null_pointer_v<T>) {
    return Field<kType>{{0, SHMTRACE_I_UNBOUNDED}};
  } else if constexpr (std::is_pointer_v<T>) {
    return Field<kType>{{reinterpret_cast<uintptr_t>(value), SHMTRACE_I_UNBOUNDED}};
  } else if constexpr (kType == SHMTRACE_I_TYPE_F32) {
    return Field<kType>{shmtrace_i_float(value)};
  } else if constexpr (kType == SHMTRACE_I_TYPE_F64) {
    return Field<kType>{shmtrace_i_double(static_cast<double>(value))};
  } else {
    return Field<kType>{{static_cast<uint64_t>(value), 0}};
  }
}

template <class T, decltype(sizeof 0) Length>
SHMTRACE_I_INLINE auto field(const T (&items)[Length]) {
  constexpr int kArray = array_type<T>();
  const auto address = reinterpret_cast<uintptr_t>(&items);
  if constexpr (std::is_same_v<T, char>) {
    return Field<SHMTRACE_I_TYPE_CSTRING>{{address, Length}};
  } else if constexpr (kArray == SHMTRACE_I_UNSUPPORTED || std::is_pointer_v<T>) {
    return Field<SHMTRACE_I_TYPE_POINTER>{{address, SHMTRACE_I_UNBOUNDED}};
  } else {
    return Field<kArray>{{address, Length}};
  }
}

template <class T, std::enable_if_t<kIsObject<T>, int> = 0>
SHMTRACE_I_INLINE auto field([[maybe_unused]] const T& object) {
  if constexpr (IsString<T>::value) {
    return Field<SHMTRACE_I_TYPE_STRING>{shmtrace_i_range(object.data(), object.size())};
  } else {
    return Field<SHMTRACE_I_UNSUPPORTED>{};
  }
}

// The rest serve only in code that never runs, for the types that they return.

template <int Type>
Field<Type> range(const volatile void* data);
template <int Type>
Field<SHMTRACE_I_UNSUPPORTED> range(...);

template <class T>
SHMTRACE_I_INLINE auto array(T* /*unused*/) {
  return Field<array_type<T>()>{};
}

/// What printf would be given.
template <class T, std::enable_if_t<!kIsObject<T>, int> = 0>
SHMTRACE_I_INLINE auto printed([[maybe_unused]] T value) {
  if constexpr (std::is_enum_v<T>) {
    return std::underlying_type_t<T>{};
  } else if constexpr (std::is_null_pointer_v<T>) {
    return static_cast<void*>(value);
  } else {
    return value;
  }
}
template <class T, std::enable_if_t<kIsObject<T>, int> = 0>
SHMTRACE_I_INLINE const char* printed(const T& /*unused*/) {
  return "";
}

}  // namespace shmtrace::detail
}

#define SHMTRACE_I_PLAIN_FIELD(value) ::shmtrace::detail::field(value)
#define SHMTRACE_I_STRING_FIELD(value) ::shmtrace::detail::range<SHMTRACE_I_TYPE_CSTRING>(value)
#define SHMTRACE_I_BYTES_FIELD(value) ::shmtrace::detail::range<SHMTRACE_I_TYPE_BYTES>(value)
#define SHMTRACE_I_ARRAY_FIELD(value) ::shmtrace::detail::array(value)

/* Declares the constant shmtrace_i_type_INDEX without evaluating the field. An untaken branch does what
 * decltype would, and may hold a lambda. */
#define SHMTRACE_I_DECLARE_TYPE(index, form, value) \
  constexpr int shmtrace_i_type_##index =           \
      ::shmtrace::detail::type_of(true ? nullptr : form##_FIELD(value).address());

#define SHMTRACE_I_PLAIN_VALUE(index, argument, size) ::shmtrace::detail::field(argument).value

/* A field as the format check should see it. */
#define SHMTRACE_I_PLAIN_PRINTED(value) ::shmtrace::detail::printed(value)

/* By its spelling: __func__ has the same type as one. */
#define SHMTRACE_I_IS_LITERAL(text) (#text[sizeof(#text) - 2] == '"')

#endif
