#include "test/docs/page.h"

#include <algorithm>
#include <cctype>

#include "test/support/text.h"

namespace shmtrace::test {
namespace {

constexpr size_t kNowhere = std::string::npos;

Args all_between(const std::string& line, const std::string& open, char close) {
  Args found;
  for (size_t begin = 0; (begin = line.find(open, begin)) != kNowhere;) {
    begin += open.size();
    const size_t end = line.find(close, begin);
    if (end == kNowhere) break;
    found.push_back(line.substr(begin, end - begin));
    begin = end + 1;
  }
  return found;
}

std::string anchor_of(const std::string& heading) {
  std::string anchor;
  for (const unsigned char letter : heading.substr(heading.find(' ') + 1)) {
    if (letter == ' ') anchor += '-';
    if (std::isalnum(letter) != 0 || letter == '-' || letter == '_') anchor += char(std::tolower(letter));
  }
  return anchor;
}

}  // namespace

std::string Block::file_name() const {
  const Args first = split_words(text.substr(0, text.find('\n')), " :,");
  if (is_code() && first.size() > 1 && (first[0] == "//" || first[0] == "/*")) {
    for (const char* ending : {".h", ".c", ".cc", ".cpp"}) {
      if (first[1].ends_with(ending)) return first[1];
    }
  }
  return !is_program() ? "" : language == "c" ? "app.c" : "app.cc";
}

std::vector<ShellCommand> Block::commands() const {
  std::vector<ShellCommand> found;
  for (const std::string& line : split_lines(text)) {
    if (!found.empty() && found.back().line.ends_with('\\')) {
      found.back().line.back() = ' ';
      found.back().line += line;
    } else if (line.starts_with("$ ")) {
      found.push_back({line.substr(2)});
    } else if (language == "sh" && !text.starts_with("$ ")) {
      found.push_back({line});
    } else if (!found.empty()) {
      found.back().output.push_back(line);
    }
  }
  return found;
}

Page::Page(const std::string& path, const std::string& markdown) : name(path) {
  size_t fence = kNowhere;  // The indentation of the open block.
  size_t number = 0;
  for (const std::string& line : split_lines(markdown)) {
    const std::string place = path + ":" + std::to_string(++number);
    const size_t indent = line.find_first_not_of(' ');
    if (indent != kNowhere && line.compare(indent, 3, "```") == 0) {
      if (fence == kNowhere) blocks.push_back({place, line.substr(indent + 3)});
      fence = fence == kNowhere ? indent : kNowhere;
    } else if (fence != kNowhere) {
      blocks.back().text += line.substr(std::min(fence, line.size())) + "\n";
    } else {
      if (line.starts_with('#')) anchors.push_back(anchor_of(line));
      links = concat(links, all_between(line, "](", ')'));
      for (std::string text : all_between(line, "`", '`')) {
        for (size_t at = 0; (at = text.find("\\|", at)) != kNowhere;) text.erase(at, 1);
        quotations.push_back({place, text, line.starts_with('|')});
      }
    }
  }
}

std::vector<Args> simple_commands(const std::string& line) {
  std::vector<Args> commands(1);
  std::string word;
  char quote = 0;
  for (const char letter : line + " ") {
    if (quote != 0 && letter != quote) {
      word += letter;
    } else if (letter == '\'' || letter == '"') {
      quote = quote == 0 ? letter : '\0';
    } else if (letter == '#' && word.empty()) {
      break;
    } else if (std::string_view(" ;|&()").find(letter) == kNowhere) {
      word += letter;
    } else {
      if (!word.empty()) commands.back().push_back(word);
      word.clear();
      if (letter != ' ') commands.emplace_back();
    }
  }
  std::erase(commands, Args{});
  return commands;
}

std::string steady_part(const std::string& line) {
  const Args units = {"ns", "us", "ms", "s", "B", "KiB", "MiB", "GiB"};
  const Args words = split_words(line);
  std::string steady;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string next = i + 1 < words.size() ? words[i + 1] : "";
    const bool is_number = words[i].find_first_not_of("0123456789.,%+-") == kNowhere;
    const bool varies = is_number && !next.starts_with("event") && !next.starts_with("lost");
    const size_t address = words[i].find("0x");
    steady += (varies ? "#" : address == kNowhere ? words[i] : words[i].substr(0, address) + "#") + " ";
    if (varies && std::find(units.begin(), units.end(), next) != units.end()) ++i;
  }
  return steady;
}

}  // namespace shmtrace::test
