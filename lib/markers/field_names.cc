// Splits a macro's arguments as the preprocessor does, and makes a name of each.
#include "lib/markers/field_names.h"

#include <algorithm>

namespace shmtrace::lib {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// A word, a number, a quoted literal or one other character.
std::string_view take_token(std::string_view& text) {
  const char first = text[0];
  size_t size = 1;
  if (first == '"' || first == '\'') {
    while (size < text.size() && text[size] != first) size += text[size] == '\\' ? 2 : 1;
    size = std::min(size + 1, text.size());
  } else if (is_word(first)) {
    const auto continues = [&](char c) { return is_word(c) || (is_digit(first) && c == '\''); };
    while (size < text.size() && continues(text[size])) ++size;
  }
  const std::string_view token(text.data(), size);
  text.remove_prefix(size);
  return token;
}

// Splits as the preprocessor does.
std::string_view take_argument(std::string_view& text) {
  const char* begin = text.data();
  for (int depth = 0; !text.empty();) {
    const std::string_view token = take_token(text);
    depth += static_cast<int>(token[0] == '(') - static_cast<int>(token[0] == ')');
    if (token[0] == ',' && depth == 0) return {begin, token.data()};
  }
  return {begin, text.data()};
}

void add_words(std::string_view expression, FieldName& name) {
  while (!expression.empty()) {
    const std::string_view token = take_token(expression);
    if (!is_word(token[0]) || (name.size() == 0 && is_digit(token[0]))) continue;
    if (name.size() != 0) name.add('_');
    for (const char c : token) {
      if (is_word(c)) name.add(c);
    }
  }
  name.shorten(shm::kMaxFieldName);
}

// The fields' arguments as typed; empty if a macro among them stood for more than one.
std::string_view typed_fields(const shmtrace_site& site) {
  std::string_view source = text_at(site, site.source);
  take_argument(source);
  if (site.kind == SHMTRACE_I_KIND_PRINTF) take_argument(source);
  size_t count = 0;
  for (std::string_view rest = source; !rest.empty(); take_argument(rest)) ++count;
  return count == site.field_count ? source : std::string_view();
}

}  // namespace

void name_fields(const shmtrace_site& site, FieldName (&names)[shm::kMaxSiteFields]) {
  std::string_view typed = typed_fields(site);
  const char* label = text_at(site, site.labels);
  for (size_t field = 0; field < site.field_count; ++field) {
    const std::string_view expanded = label;
    label += expanded.size() + 1;
    const std::string_view argument = take_argument(typed);
    const bool is_id = field == 0 && site.kind == SHMTRACE_I_KIND_EVENT && site.format != 0;
    name_field(is_id                                           ? "id"
               : argument.empty() || expanded.starts_with('=') ? expanded
                                                               : argument,
               names, field);
  }
}

void name_field(std::string_view expression, FieldName* names, size_t field) {
  FieldName& name = names[field];
  name.clear();
  add_words(expression, name);
  if (name.size() == 0) name.add("arg").add_number(field + 1);

  const size_t stem = name.size();
  const auto same = [&](const FieldName& other) { return other.view() == name.view(); };
  for (unsigned number = 2; std::any_of(names, names + field, same); ++number) {
    name.shorten(stem);
    name.add('_').add_number(number);
  }
}

}  // namespace shmtrace::lib
