// Finds the directory, and checks that it is its owner's alone.
#include "shm/directory.h"

#include <cstdlib>

namespace shmtrace::shm {
namespace {

constexpr int kMaxSymlinks = 8;

OpenedDirectory failure(long error) { return {Fd(error), Refusal::kSystemError}; }

Fd open_or_make(int parent, const char* name, uid_t owner, bool may_make) {
  Fd entry = open_at(parent, name, O_PATH);
  if (entry.error() != ENOENT || !may_make) return entry;
  const long made = sys(SYS_mkdirat, parent, name, 0700);
  if (made != 0 && made != -EEXIST) return Fd(made);
  if (made == 0 && owner != static_cast<uid_t>(sys(SYS_geteuid))) {
    sys(SYS_fchownat, parent, name, owner, -1, AT_SYMLINK_NOFOLLOW);
  }
  return open_at(parent, name, O_PATH);
}

OpenedDirectory check_owner_and_mode(int directory, uid_t owner) {
  struct stat status {};
  if (!stat_of(directory, status)) return failure(-EIO);
  if (!S_ISDIR(status.st_mode)) return failure(-ENOTDIR);
  if (status.st_uid != owner) return {Fd(), Refusal::kWrongOwner};
  return {Fd(), (status.st_mode & (S_IRWXG | S_IRWXO)) != 0 ? Refusal::kWrongMode : Refusal::kNone};
}

// Resolves one component at a time, since the kernel would follow anybody's symlink.
OpenedDirectory walk(Fd current, std::string_view path, uid_t owner, bool may_make, int& symlinks) {
  if (take_prefix(path, "/")) current = open_at(AT_FDCWD, "/", O_PATH);
  while (!path.empty() && path.back() == '/') path.remove_suffix(1);
  while (current && !path.empty()) {
    FixedText<NAME_MAX> name;
    if (name.add(take_until(path, '/')).overflowed()) return failure(-ENAMETOOLONG);
    if (name.size() == 0) continue;
    Fd next = open_or_make(current.get(), name.c_str(), owner, may_make && path.empty());
    struct stat status {};
    if (!next || !stat_of(next.get(), status)) return failure(next ? -EIO : next.get());
    if (S_ISLNK(status.st_mode)) {
      if (status.st_uid != owner && status.st_uid != 0) return {Fd(), Refusal::kForeignSymlink};
      char target[1024];
      const long size = sys(SYS_readlinkat, next.get(), "", target, sizeof target);
      if (size <= 0 || size == sizeof target || ++symlinks > kMaxSymlinks) return failure(-ELOOP);
      OpenedDirectory resolved = walk(std::move(current), {target, size_t(size)}, owner, false, symlinks);
      if (resolved.refusal != Refusal::kNone) return resolved;
      next = std::move(resolved.fd);
    }
    current = std::move(next);
  }
  return current ? OpenedDirectory{std::move(current)} : failure(current.get());
}

}  // namespace

FixedText<47> SegmentName::text(std::string_view prefix) const {
  FixedText<47> name;
  name.add(prefix).add_number(static_cast<uint32_t>(pid)).add('-').add_number(id, 16);
  return name;
}

std::optional<SegmentName> SegmentName::parse(std::string_view text, std::string_view prefix) {
  std::string_view rest = text;
  if (!take_prefix(rest, prefix)) return std::nullopt;
  SegmentName name;
  name.pid = static_cast<int32_t>(leading_number(take_until(rest, '-')));
  name.id = leading_number(rest, 16);
  if (name.text(prefix).view() != text) return std::nullopt;
  return name;
}

void make_absolute(std::string_view path, Path& result) {
  result.clear();
  if (!path.empty() && path[0] != '/') {
    char here[PATH_MAX];
    if (sys(SYS_getcwd, here, sizeof here) > 0) result.add(text_of(here)).add('/');
    take_prefix(path, "./");
  }
  result.add(path);
}

void directory_path(uid_t owner, Path& result) {
  const std::string_view chosen = environment_variable("SHMTRACE_DIR");
  if (!chosen.empty()) return make_absolute(chosen, result);
  result.clear();
  result.add("/dev/shm/shmtrace-").add_number(owner);
}

OpenedDirectory open_directory(const char* path, uid_t owner) {
  // The usual place is reached in one step, which follows no symlink but root's.
  if (std::string_view name = path;
      take_prefix(name, "/dev/shm/") && name.find('/') == std::string_view::npos) {
    Fd usual = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    if (usual && check_owner_and_mode(usual.get(), owner).refusal == Refusal::kNone)
      return {std::move(usual)};
  }
  int symlinks = 0;
  OpenedDirectory found = walk(Fd(), path, owner, true, symlinks);
  if (found.refusal != Refusal::kNone) return found;
  if (OpenedDirectory verdict = check_owner_and_mode(found.fd.get(), owner);
      verdict.refusal != Refusal::kNone)
    return verdict;
  Fd readable = open_at(found.fd.get(), ".", O_RDONLY | O_DIRECTORY);
  return readable ? OpenedDirectory{std::move(readable)} : failure(readable.get());
}

}  // namespace shmtrace::shm
