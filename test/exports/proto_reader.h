// Reads protobuf through protoc.
#pragma once

#include <string>
#include <vector>

#include "test/support/support.h"

namespace shmtrace::test {

/// A message in protoc's text format.
struct Message {
  std::string key;
  std::string value;
  std::vector<Message> members{};

  const Message& operator[](const std::string& name) const {
    static const Message missing;
    for (const Message& member : members) {
      if (member.key == name) return member;
    }
    return missing;
  }
  std::vector<Message> all(const std::string& name) const {
    std::vector<Message> found;
    for (const Message& member : members) {
      if (member.key == name) found.push_back(member);
    }
    return found;
  }
  bool has(const std::string& name) const { return !(*this)[name].key.empty(); }
};

inline std::string unquote(const std::string& text) {
  if (!text.starts_with('"')) return text;
  std::string out;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      out += text[i];
    } else if (text[++i] <= '3' && text[i] >= '0') {
      out += char(std::stoi(text.substr(i, 3), nullptr, 8));
      i += 2;
    } else {
      out += text[i] == 'n' ? '\n' : text[i] == 'r' ? '\r' : text[i] == 't' ? '\t' : text[i];
    }
  }
  return out;
}

/// Decodes a file as the message `type` of `test/exports/FORMAT.proto`.
inline Message decode_proto(const std::string& format, const std::string& type, const std::string& path) {
  const std::string proto = runfile("test/exports/" + format + ".proto");
  const Result decoded = run_ok(
      {"protoc", "--decode=" + type, "-I", proto.substr(0, proto.rfind('/')), proto}, {.stdin_file = path});
  EXPECT_EQ(decoded.err, "");
  std::vector<Message> open(1);
  for (std::string line : split_lines(decoded.out)) {
    line.erase(0, line.find_first_not_of(' '));
    EXPECT_FALSE(std::isdigit(line[0])) << "a field that the .proto lacks: " << line;
    if (const size_t colon = line.find(": "); colon != std::string::npos) {
      open.back().members.push_back({line.substr(0, colon), unquote(line.substr(colon + 2))});
    } else if (line == "}") {
      open[open.size() - 2].members.push_back(open.back());
      open.pop_back();
    } else {
      open.push_back({line.substr(0, line.find(' ')), ""});
    }
  }
  return open[0];
}

}  // namespace shmtrace::test
