// Preloaded into a program, this makes it open files below a directory named `ignores-case` as if
// that were on a file system that ignores case. Mounting a real one needs privileges.

#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
    int (*real_open)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    va_list arguments;
    va_start(arguments, flags);
    int has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    int mode = has_mode ? va_arg(arguments, int) : 0;
    va_end(arguments);

    char folded[strlen(path) + 1];
    strcpy(folded, path);
    if (strstr(folded, "/ignores-case/")) {
        char *name = strrchr(folded, '/') + 1;
        // Temporary files are renamed by a system call that cannot be intercepted here.
        if (strncmp(name, ".tmp", 4) != 0) {
            for (; *name; name++) *name = tolower((unsigned char)*name);
        }
    }
    return real_open(folded, flags, mode);
}
