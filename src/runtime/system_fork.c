/* Whether this process came from fork, with no exec since. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "runtime/system.h"

static atomic_bool forked;

static void note_fork(void) { atomic_store(&forked, true); }

static void watch_forks(void) {
    if (pthread_atfork(NULL, NULL, note_fork) != 0) note_fork();
#ifdef __APPLE__
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid()};
    struct kinfo_proc process;
    size_t size = sizeof process;
    if (sysctl(name, 4, &process, &size, NULL, 0) == 0 && size == sizeof process &&
        !(process.kp_proc.p_flag & P_EXEC))
        note_fork();
#endif
}

bool isobit_is_forked(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return atomic_load(&forked);
}
