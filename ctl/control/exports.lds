SHMTRACE_CONTROL_1 {
  global:
    shmtrace_control_*;
    shmtrace_marker_*;
    shmtrace_session_*;
  local:
    *;
};
