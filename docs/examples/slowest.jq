# The three longest compress:file spans:  shmtrace print --json TRACE | jq -rn -f slowest.jq
[foreach (inputs | select(.name == "compress:file")) as $event ({};
   if $event.kind == "begin" then .["\($event.tid)"] = $event else . end;
   .["\($event.tid)"]
   | select($event.kind == "end")
   | {path: .fields.path, ns: ($event.time - .time)})]
| sort_by(-.ns)[:3][]
| "\(.ns / 1e5 | round / 10) ms\t\(.path | @json)"
