// Reads the perfetto and chrome exports into the same lines of text.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "test/exports/proto_reader.h"

namespace shmtrace::test {

/// What a viewer would draw.
class Timeline {
 public:
  void name_process(const std::string& process, const std::string& name) { names_[process] = name; }
  void name_track(const std::string& track, const std::string& name) { names_[track] = name; }
  void add(uint64_t ns, const std::string& process, const std::string& track, const std::string& what) {
    rows_.push_back({ns / 1000, process, track, what});
  }

  /// A step of a flow. Flows are numbered from 1, as they first appear.
  void add_flow(uint64_t ns, const std::string& process, const std::string& track, const std::string& id) {
    add(ns, process, track,
        "flow " + std::to_string(flows_.try_emplace(id, flows_.size() + 1).first->second));
  }
  bool has_flow(const std::string& id) const { return flows_.contains(id); }

  /// Like "12 app/worker B db:query rows=3", in time order, without the starts of processes.
  Args lines() {
    std::stable_sort(rows_.begin(), rows_.end(), [](const Row& a, const Row& b) { return a.time < b.time; });
    Args lines;
    for (const auto& [time, process, track, what] : rows_) {
      if (!what.starts_with("I shmtrace:process_start"))
        lines.push_back(std::to_string(time) + " " + names_[process] + "/" + names_[track] + " " + what);
    }
    return lines;
  }

 private:
  struct Row {
    uint64_t time;
    std::string process, track, what;
  };
  std::vector<Row> rows_;
  std::map<std::string, std::string> names_;
  std::map<std::string, size_t> flows_;
};

inline std::string plain(const Value& value) {
  if (value.kind() == Value::Kind::kFloat) return ::testing::PrintToString(value.number());
  return value.kind() == Value::Kind::kString ? value.string() : value.text();
}

inline Args read_chrome(const std::string& text) {
  Timeline timeline;
  const Value file = parse_json(text);
  for (const Value& event : file["traceEvents"].items()) {
    const std::string& phase = event["ph"].string();
    const std::string& name = event["name"].string();
    const std::string process = event["pid"].text();
    const std::string track = process + "/" + (phase == "C" ? name : event["tid"].text());
    if (phase == "M") {
      timeline.name_track(name == "process_name" ? process : track, event["args"]["name"].string());
      continue;
    }
    std::string args;
    for (size_t i = 0; event.has("args") && i < event["args"].size(); ++i)
      args += " " + event["args"].keys()[i] + "=" + plain(event["args"].items()[i]);
    const auto time = uint64_t(std::llround(1000 * event["ts"].number()));
    if (phase == "s" || phase == "t") {
      EXPECT_EQ(timeline.has_flow(event["id"].string()), phase == "t");
      timeline.add_flow(time, process, track, event["id"].string());
      continue;
    }
    if (phase == "C") timeline.name_track(track, name);
    const std::string letter = phase == "X" ? "B" : phase == "i" ? "I" : phase;
    timeline.add(time, process, track, letter + (phase == "E" || phase == "C" ? "" : " " + name) + args);
    if (phase == "X") timeline.add(time + std::llround(1000 * event["dur"].number()), process, track, "E");
  }
  return timeline.lines();
}

// at() fails on a name or a track that is used before it is defined.
inline Args read_perfetto(const std::string& path) {
  Timeline timeline;
  std::map<std::string, std::string> interned;
  std::map<std::string, std::string> pid_by_track;
  const Message trace = decode_proto("perfetto", "Trace", path);
  for (const Message& packet : trace.members) {
    EXPECT_EQ(packet["trusted_packet_sequence_id"].value, "1");
    EXPECT_EQ(packet["sequence_flags"].value, &packet == trace.members.data() ? "3" : "2");
    for (const Message& entry : packet["interned_data"].members)
      EXPECT_TRUE(interned.emplace(entry.key + entry["iid"].value, entry["text"].value).second);
    if (packet.has("track_descriptor")) {
      const Message& track = packet["track_descriptor"];
      const std::string& uuid = track["uuid"].value;
      const Message& task = track[track.has("process") ? "process" : "thread"];
      pid_by_track[uuid] = task.has("pid") ? task["pid"].value : pid_by_track.at(track["parent_uuid"].value);
      if (track.has("process")) timeline.name_process(task["pid"].value, task["process_name"].value);
      if (track.has("counter")) interned["counter" + uuid];
      timeline.name_track("/" + uuid, track["name"].value + task["thread_name"].value);
    }
    if (!packet.has("track_event")) continue;
    const Message& event = packet["track_event"];
    const std::string& uuid = event["track_uuid"].value;
    std::string what = event["type"].value.substr(0, 1);
    EXPECT_EQ(what == "C", interned.contains("counter" + uuid));
    if (event.has("name_iid")) what += " " + interned.at("event_names" + event["name_iid"].value);
    if (event.has("name")) what += " " + event["name"].value;
    for (const Message& member : event.members) {
      if (member.key.ends_with("counter_value")) what += " value=" + member.value;
      if (member.key != "debug_annotations") continue;
      const Message& value = member.members.at(1);
      what += " " + interned.at("debug_annotation_names" + member["name_iid"].value) + "=";
      what += value.key.ends_with("iid") ? interned.at("debug_annotation_string_values" + value.value)
                                         : value.value;
    }
    timeline.add(std::stoull(packet["timestamp"].value), pid_by_track.at(uuid), "/" + uuid, what);
    if (event.has("flow_ids"))
      timeline.add_flow(std::stoull(packet["timestamp"].value), pid_by_track.at(uuid), "/" + uuid,
                        event["flow_ids"].value);
  }
  return timeline.lines();
}

}  // namespace shmtrace::test
