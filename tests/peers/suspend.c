/* Preloaded into a program, this shows it a machine that was suspended for an hour, from the moment
 * at which the file `suspended` exists: CLOCK_BOOTTIME jumps, and CLOCK_MONOTONIC and timers do not. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && clock == CLOCK_BOOTTIME && access("suspended", F_OK) == 0) {
        time->tv_sec += 3600;
    }
    return result;
}
