// Sizes, durations and counts, as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shmtrace::base {

// The parsers throw std::invalid_argument. They ignore case, and round a fraction of a byte or nanosecond
// down.

/// Bytes, from `4096`, `64k`, `1.5GiB` or `2 MB`. Every unit is a power of 1024.
uint64_t parse_size(std::string_view text);
/// Nanoseconds, from `500us`, `1.5s`, `2min` or `1h30m`. Only 0 may go without a unit.
uint64_t parse_duration(std::string_view text);
/// A whole decimal number.
uint64_t parse_count(std::string_view text);

/// About three digits: `512 B`, `1.5 MiB`.
std::string format_size(uint64_t bytes);
/// About three digits: `17 ns`, `500 us`, `1.25 s`, `2 min`.
std::string format_duration(uint64_t nanoseconds);
/// Every digit: `1,234,567`.
std::string format_count(uint64_t count);
/// Like "1 process" or "2,000 processes".
std::string count_of(uint64_t count, std::string_view one, std::string_view many);

}  // namespace shmtrace::base
