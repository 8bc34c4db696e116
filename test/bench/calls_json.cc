// Parses and writes a document with nlohmann/json, in an ordinary optimised build: calls_json ROUNDS

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>

int main(int /*argc*/, char** argv) {
  std::string text = "[";
  for (int row = 0; row < 1000; ++row) {
    const std::string id = std::to_string(row);
    text.append(row == 0 ? "" : ",")
        .append(R"({"id":)")
        .append(id)
        .append(R"(,"name":"customer )")
        .append(id);
    text.append(R"(","price":)")
        .append(id)
        .append(R"(.25,"paid":true,"tags":["new","gift"],"address":{"zip":null}})");
  }
  text += "]";
  size_t written = 0;
  for (int round = atoi(argv[1]); round > 0; --round) written += nlohmann::json::parse(text).dump().size();
  return written == 0 ? 1 : 0;
}
