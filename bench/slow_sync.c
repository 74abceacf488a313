/* Preloaded into a server, this makes each of its syncs take 5 ms more, as on a cloud disk. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#define SLOW(type, name, is_sync, parameters, ...)          \
    type name parameters {                                  \
        type (*real) parameters = dlsym(RTLD_NEXT, #name);  \
        if (is_sync) usleep(5000);                          \
        return real(__VA_ARGS__);                           \
    }

SLOW(int, fsync, 1, (int fd), fd)
SLOW(int, fdatasync, 1, (int fd), fd)
SLOW(ssize_t, pwritev64v2, flags & RWF_DSYNC,
     (int fd, const struct iovec *parts, int count, off64_t offset, int flags),
     fd, parts, count, offset, flags)
