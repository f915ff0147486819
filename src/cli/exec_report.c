/* isobit exec --report. The command has to outlast the program, so here it stays as its parent. */
#include "cli/launch.h"

#ifdef __linux__

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "exec/tally.h"
#include "io/output.h"

#define WATCH "libisobit_watch.so.0"

typedef struct report {
    const exec_request *request;
    int ending; /* as from waitpid */
    int64_t programs;
    int count;
    tally_entry entries[TALLY_ENTRIES]; /* those that count something, by name */
} report;

static int by_name(const void *a, const void *b) {
    return strcmp(((const tally_entry *)a)->name, ((const tally_entry *)b)->name);
}

static void collect(tally *counts, report *it) {
    tally_counter *programs = tally_find(counts, TALLY_PROGRAMS, "");
    it->programs = programs ? *programs : 0;
    if (!it->programs) tally_add(counts, TALLY_ESCAPED_HOOKS, "preload", 1);
    for (int i = 0; i < TALLY_ENTRIES; i++) {
        if (counts->entries[i].count <= 0) continue;
        tally_entry *copy = memcpy(&it->entries[it->count++], &counts->entries[i], sizeof *copy);
        copy->name[TALLY_NAME_BYTES - 1] = '\0';
    }
    qsort(it->entries, it->count, sizeof *it->entries, by_name);
}

static void json_counts(json_writer *json, const report *it, tally_group group) {
    json_open(json, group.layer, '{');
    for (const tally_entry *entry = it->entries; entry < it->entries + it->count; entry++)
        if (entry->served == group.served &&
            strncmp(entry->layer, group.layer, sizeof entry->layer) == 0)
            json_integer(json, entry->name, entry->count);
    json_close(json, '}');
}

static void json_outcome(json_writer *json, const report *it, bool served) {
    json_open(json, served ? "served" : "escaped", '{');
    for (int i = 0; i < EXEC_LAYER_COUNT; i++)
        json_counts(json, it, (tally_group){served, exec_layers[i].name});
    if (!served) json_counts(json, it, TALLY_ESCAPED_HOOKS);
    json_close(json, '}');
}

static void json_request(json_writer *json, const exec_request *request) {
    json_open(json, "command", '[');
    for (char **word = request->words; *word; word++) json_string(json, NULL, *word);
    json_close(json, ']');
    json_open(json, "layers", '[');
    for (int i = 0; i < EXEC_LAYER_COUNT; i++)
        if (request->layers[i]) json_string(json, NULL, exec_layers[i].name);
    json_close(json, ']');
    json_bool(json, "pinned", request->pinned);
}

static void write_report(FILE *file, const void *content) {
    const report *it = content;
    json_writer json = {.file = file};
    json_open(&json, NULL, '{');
    json_string(&json, "format", "isobit-exec");
    json_integer(&json, "format_version", 1);
    json_request(&json, it->request);
    json_integer(&json, "status",
                 WIFEXITED(it->ending) ? WEXITSTATUS(it->ending) : -WTERMSIG(it->ending));
    json_integer(&json, "programs", it->programs);
    json_outcome(&json, it, true);
    json_outcome(&json, it, false);
    json_machine(&json);
    json_close(&json, '}');
}

/* Before a program that may run for days. */
static isobit_status check_writable(const char *path) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/", path);
    if (access(folder, F_OK) == 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot write '%s': it is no file's name", path);
    if (strcmp(path, "-") == 0 || access(path, W_OK) == 0) return ISOBIT_OK;
    if (errno == ENOENT && access(dirname(folder), W_OK | X_OK) == 0) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
}

/* With an auditor, glibc fixes the room for thread-locals before it has seen the program's
 * libraries, and some allocators and sanitizers need more than it leaves. */
static isobit_status load_watch(void) {
    char folder[PATH_MAX], path[PATH_MAX + sizeof WATCH + 1];
    isobit_status status = find_library_folder(WATCH, folder);
    if (status) return status;
    snprintf(path, sizeof path, "%s/" WATCH, folder);
    const char *old = getenv("LD_AUDIT");
    if (old && strstr(old, WATCH)) return ISOBIT_OK;
    status = add_to_list("LD_AUDIT", path, false);
    return status ? status
                  : add_to_list("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=8192", false);
}

/* A terminal signals the whole group, so only what a process has sent is passed on. */
static int wait_for(pid_t child, const sigset_t *signals) {
    int ending = 0;
    while (waitpid(child, &ending, WNOHANG) == 0) {
        siginfo_t got;
        if (sigwaitinfo(signals, &got) > 0 && got.si_code <= 0 && got.si_pid != child)
            kill(child, got.si_signo);
    }
    return ending;
}

static isobit_status run_child(char **words, int *ending) {
    sigset_t signals, old_mask;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP), sigdelset(&signals, SIGTTIN), sigdelset(&signals, SIGTTOU);
    sigprocmask(SIG_BLOCK, &signals, &old_mask);
    sighandler_t old_handler = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child < 0) return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot fork: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGCHLD, old_handler);
        sigprocmask(SIG_SETMASK, &old_mask, NULL);
        _exit(become(words));
    }
    *ending = wait_for(child, &signals);
    return ISOBIT_OK;
}

/* Any core dump is the program's. */
static int end_by_signal(int number) {
    sigset_t only;
    sigemptyset(&only), sigaddset(&only, number);
    fflush(stdout);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return EXIT_FAILED;
}

int run_and_report(const exec_request *request, const char *path) {
    static report it;
    it.request = request;
    if (check_writable(path) || load_watch()) return library_failure();
    tally *counts = tally_create();
    if (!counts) isobit_set_error("cannot share memory for the report: %s", strerror(errno));
    if (!counts || run_child(request->words, &it.ending)) return library_failure();
    collect(counts, &it);
    int status = isobit_write_file(path, write_report, &it) ? library_failure() : EXIT_DONE;
    if (WIFSIGNALED(it.ending)) return end_by_signal(WTERMSIG(it.ending));
    return WEXITSTATUS(it.ending) ? WEXITSTATUS(it.ending) : status;
}

#endif
