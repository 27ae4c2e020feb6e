// Preloaded into a broker, this makes one chosen change to its journal go wrong, and shifts its clocks.
// The orders are in the file that SABOTEUR_ORDERS names, which saboteur.ts rewrites while the broker runs.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { NOTHING = 0, KILL = -1, HOLD = -2 };

static volatile struct {
  int32_t action; // Or an errno, which a write reports after it has reached the page cache, as a failed sync does.
  int32_t matches_left;
  int32_t writes_since;
  int32_t clock_shift_seconds;
  int32_t steady_shift_seconds;
  char text[108]; // A change matches if this is in "VERB PATH", or in the bytes written.
} *orders;

__attribute__((constructor)) static void map_orders(void) {
  int fd = open(getenv("SABOTEUR_ORDERS"), O_RDWR);
  orders = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (orders == MAP_FAILED) abort();
  close(fd);
}

// Returns the errno for this change, if any.
static int before(const char *verb, const char *path, const struct iovec *parts, int count) {
  int action = orders->action;
  if (action == NOTHING || !(strstr(path, "/journal/") || strstr(path, "/shards/"))) return 0;
  if (orders->matches_left <= 0) {
    if (count > 0) orders->writes_since++;
    return 0;
  }
  char change[4200];
  const char *text = (const char *)orders->text;
  snprintf(change, sizeof change, "%s %s", verb, strrchr(path, '/') + 1);
  int matches = strstr(change, text) != NULL;
  for (int i = 0; i < count; i++) matches |= memmem(parts[i].iov_base, parts[i].iov_len, text, strlen(text)) != NULL;
  if (!matches || __sync_sub_and_fetch(&orders->matches_left, 1) != 0) return 0;
  if (action == KILL) raise(SIGKILL);
  while (orders->action == HOLD) usleep(2000);
  return action > 0 ? action : 0;
}

ssize_t pwritev64(int fd, const struct iovec *parts, int count, off64_t offset) {
  char link[32], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  int failure = orders->action != NOTHING && readlink(link, path, sizeof path - 1) > 0 ? before("write", path, parts, count) : 0;
  ssize_t written = syscall(SYS_pwritev, fd, parts, count, offset, 0);
  if (failure == 0) return written;
  errno = failure;
  return -1;
}

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset) {
  return pwritev64(fd, parts, count, offset);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset) {
  return pwritev64(fd, &(struct iovec){(void *)bytes, size}, 1, offset);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset) {
  return pwrite64(fd, bytes, size, offset);
}

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset) {
  if (getenv("SABOTEUR_SLOW_READS")) usleep(30000);
  return syscall(SYS_pread64, fd, bytes, size, offset);
}

int rename(const char *from, const char *to) {
  before("rename", from, NULL, 0);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path) {
  before("unlink", path, NULL, 0);
  return unlinkat(AT_FDCWD, path, 0);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  static int (*real)(clockid_t, struct timespec *);
  if (real == NULL) real = dlsym(RTLD_NEXT, "clock_gettime");
  int result = real(clock, time);
  if (orders && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE)) time->tv_sec += orders->steady_shift_seconds;
  return result;
}

// V8 reads the wall clock through this, and its steady clock through clock_gettime.
int gettimeofday(struct timeval *restrict time, void *restrict zone) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  time->tv_sec = now.tv_sec + (orders ? orders->clock_shift_seconds : 0);
  time->tv_usec = now.tv_nsec / 1000;
  return 0;
}
