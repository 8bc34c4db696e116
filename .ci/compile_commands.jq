# Input: the names of all C and C++ files. $graph: Bazel's compile actions. $root: the workspace.

def default_options:
  if endswith(".c") then ["-std=gnu11"]
  elif endswith(".h") then ["-xc++-header", "-std=c++20"]
  else ["-std=c++20"] end;

# A tracepoint header is included again from the tracer's folder, so its own must be on the path.
def tracepoint_options:
  if test("^test/(lttng/programs|fixtures)/") then ["-I" + sub("/[^/]*$"; ""), "-Ilib/lttng/include/shmtrace-lttng"]
  else [] end;

[inputs] as $files
| ([$files[] | capture("^(?<dir>.*/include)/").dir] | unique | map("-I" + .)) as $includes
| ([$graph[0].actions[]?.arguments
    | {key: .[index("-c") + 1],
       value: map(select(test("^-(D[^_]|D_GNU|std=|fno-exceptions|fno-rtti)") and . != "-DNDEBUG"))}]
   | from_entries) as $options
| [$files[]
   | {directory: $root,
      file: .,
      arguments: (["clang", "-I."] + $includes + tracepoint_options + ($options[.] // default_options) + ["-c", .])}]
