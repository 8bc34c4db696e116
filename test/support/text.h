// Checks on text, without the compile time of gmock.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::test {

/// For EXPECT_TRUE and EXPECT_FALSE: a failure shows both texts.
::testing::AssertionResult contains(std::string_view text, std::string_view part);

/// Without their newlines.
std::vector<std::string> split_lines(std::string_view text);

/// What lies between runs of separators, so that no word is empty.
std::vector<std::string> split_words(std::string_view text, std::string_view separators = " \n");

/// The message of the exception that `action` throws. Fails the test if it throws none.
std::string error_of(const std::function<void()>& action);

}  // namespace shmtrace::test
