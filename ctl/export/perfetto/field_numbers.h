// The numbers of the fields in Perfetto's messages. test/exports/perfetto.proto lists the same.
#pragma once

#include <cstdint>

namespace shmtrace::ctl::perfetto {

constexpr uint32_t kTracePacket = 1;
namespace packet {
enum : uint32_t {
  kTimestamp = 8,
  kSequence = 10,
  kEvent = 11,
  kInterned = 12,
  kFlags = 13,
  kTrack = 60,
  kSample = 66
};
}
namespace track {
enum : uint32_t { kUuid = 1, kName = 2, kProcess = 3, kThread = 4, kParent = 5, kCounter = 8 };
}
namespace task {  // A process or a thread.
enum : uint32_t { kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6 };
}
namespace event {
enum : uint32_t {
  kAnnotation = 4,
  kType = 9,
  kNameId = 10,
  kTrack = 11,
  kName = 23,
  kInteger = 30,
  kDouble = 44,
  kFlowIds = 47
};
}
namespace annotation {
enum : uint32_t { kNameId = 1, kBool, kUnsigned, kSigned, kDouble, kString, kPointer, kStringId = 17 };
}
namespace interned {
enum : uint32_t {
  kEventName = 2,
  kAnnotationName = 3,
  kFunctionName = 5,
  kFrame = 6,
  kCallStack = 7,
  kPath = 17,
  kMapping = 19,
  kString = 29
};
enum : uint32_t { kId = 1, kText = 2 };
}  // namespace interned
namespace sample {
enum : uint32_t { kPid = 2, kTid = 3, kCallStackId = 4, kCpuTime = 6 };
}
namespace frame {
enum : uint32_t { kFunctionNameId = 2, kMappingId = 3, kAddress = 4 };
}
namespace call_stack {
enum : uint32_t { kFrameIds = 2 };
}
namespace mapping {
enum : uint32_t { kPathIds = 7 };
}

}  // namespace shmtrace::ctl::perfetto
