// Preloaded into upframe to make one of its file calls fail, or to stop or kill it there.
// FAULT is "CALL ACTION SKIP TIMES"; FAULT_PATH is a part of the path. CALL may be "any".
// ACTION is an errno, or minus a signal, which is raised before the call.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int fails(const char *call, const char *path) {
    static _Atomic int seen;
    char wanted[16];
    int action, skip, times;
    if (sscanf(getenv("FAULT"), "%15s %d %d %d", wanted, &action, &skip, &times) != 4) abort();
    if ((strcmp(wanted, call) && strcmp(wanted, "any")) || !strstr(path, getenv("FAULT_PATH"))) return 0;
    int number = seen++;
    if (number < skip || number >= skip + times) return 0;
    if (action < 0) return raise(-action);
    errno = action;
    return 1;
}

int rename(const char *from, const char *to) { return fails("rename", to) ? -1 : REAL(rename)(from, to); }
int unlink(const char *path) { return fails("unlink", path) ? -1 : REAL(unlink)(path); }
int fsync(int file) { return fails("fsync", "") ? -1 : REAL(fsync)(file); }
DIR *opendir(const char *path) { return fails("opendir", path) ? NULL : REAL(opendir)(path); }

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return fails("open", path) ? -1 : REAL(open64)(path, flags, mode);
}
