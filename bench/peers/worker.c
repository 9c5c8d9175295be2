/* The worker for the official C client. The protocol is in src/lib.rs, and the constants follow
 * src/fixture.rs and src/pattern.rs. */

#define THREADED
#include <malloc.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zookeeper/zookeeper.h>

enum {
    SESSION_TIMEOUT_MS = 40000,
    PIPELINE_DEPTH = 1000,
    TASKS = 256,
    READS_PER_TASK = 25,
    SERIAL_READS = 100,
    WATCHES = 100000,
    FAILOVER_WARM_UP_READS = 500,
    CHILDREN = 10000,
    CHILD_NAME_SIZE = 16,
    NODES = 256,
    SMALL_SIZE = 100,
    LARGE_SIZE = 1000000,
    PATH_SIZE = 32,
};
#define LARGE "/bench/large"
#define PHASE "/bench/phase"

static zhandle_t *zk;
static char paths[NODES][PATH_SIZE];
static char values[NODES][SMALL_SIZE];
static sem_t finished;
/* Set before a batch starts, and then touched only by the completion thread. */
static int outstanding;
/* Fields that a batch adds to its sample. */
static char extra[64];

static void require(int condition, const char *subject) {
    if (!condition) {
        fprintf(stderr, "wrong result for %s\n", subject);
        _Exit(1);
    }
}

static long long nanos(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void node_path(char *path, int index) {
    snprintf(path, PATH_SIZE, "/bench/values/node-%08d", index);
}

static void check_value(const char *path, int size, int code, const char *value, int length) {
    require(code == ZOK && length == size && value[length - 1] == '.' &&
                memcmp(value, path, strlen(path)) == 0,
            path);
}

static void finish_one(void) {
    if (--outstanding == 0) sem_post(&finished);
}

static void on_value(int code, const char *value, int length, const struct Stat *stat,
                     const void *path) {
    check_value(path, strcmp(path, LARGE) ? SMALL_SIZE : LARGE_SIZE, code, value, length);
    finish_one();
}

static int pipelined(void) {
    outstanding = PIPELINE_DEPTH;
    for (int i = 0; i < PIPELINE_DEPTH; i++) {
        const char *path = paths[i % NODES];
        require(zoo_aget(zk, path, 0, on_value, path) == ZOK, path);
    }
    sem_wait(&finished);
    return PIPELINE_DEPTH;
}

static void on_written(int code, const struct Stat *stat, const void *path) {
    require(code == ZOK && stat->dataLength == SMALL_SIZE, path);
    finish_one();
}

static int writes(void) {
    outstanding = PIPELINE_DEPTH;
    for (int i = 0; i < PIPELINE_DEPTH; i++) {
        const char *path = paths[i % NODES];
        require(zoo_aset(zk, path, values[i % NODES], SMALL_SIZE, -1, on_written, path) == ZOK, path);
    }
    sem_wait(&finished);
    return PIPELINE_DEPTH;
}

/* A task is a chain of callbacks, which is cheaper than a thread. */
struct task {
    int next, end;
};

static void task_read(struct task *task);

static void on_task_value(int code, const char *value, int length, const struct Stat *stat,
                          const void *context) {
    struct task *task = (struct task *)context;
    check_value(paths[task->next % NODES], SMALL_SIZE, code, value, length);
    if (++task->next < task->end) task_read(task);
    else finish_one();
}

static void task_read(struct task *task) {
    const char *path = paths[task->next % NODES];
    require(zoo_aget(zk, path, 0, on_task_value, task) == ZOK, path);
}

static int tasks(void) {
    struct task all[TASKS];
    outstanding = TASKS;
    for (int first = 0; first < TASKS; first++) {
        all[first] = (struct task){first, first + READS_PER_TASK};
        task_read(&all[first]);
    }
    sem_wait(&finished);
    return TASKS * READS_PER_TASK;
}

static int serial(void) {
    char value[SMALL_SIZE];
    for (int i = 0; i < SERIAL_READS; i++) {
        int length = sizeof value;
        int code = zoo_get(zk, paths[i], 0, value, &length, NULL);
        check_value(paths[i], SMALL_SIZE, code, value, length);
    }
    return SERIAL_READS;
}

/* The callback form spares the copy into a caller's buffer. */
static int large(void) {
    outstanding = 1;
    require(zoo_aget(zk, LARGE, 0, on_value, LARGE) == ZOK, LARGE);
    sem_wait(&finished);
    return 1;
}

static int children(void) {
    struct String_vector names;
    require(zoo_get_children(zk, "/bench/parent", 0, &names) == ZOK, "the child list");
    size_t length = 0;
    for (int i = 0; i < names.count; i++) length += strlen(names.data[i]);
    require(length == CHILDREN * CHILD_NAME_SIZE, "the child list");
    deallocate_String_vector(&names);
    return 1;
}

static void on_change(zhandle_t *handle, int type, int state, const char *path, void *context) {
    require(type == ZOO_CHANGED_EVENT && strcmp(path, PHASE) == 0, "the watch");
    sem_post(&finished);
}

static void on_watching(int code, const char *value, int length, const struct Stat *stat,
                        const void *context) {
    require(code == ZOK, "setting a watch");
    finish_one();
}

static void watch(const char *path) {
    require(zoo_awget(zk, path, on_change, NULL, on_watching, NULL) == ZOK, path);
}

static long long live_heap(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static int watches(void) {
    long long before = live_heap();
    for (int start = 0; start < WATCHES; start += PIPELINE_DEPTH) {
        outstanding = PIPELINE_DEPTH;
        for (int i = start; i < start + PIPELINE_DEPTH; i++) {
            char path[PATH_SIZE];
            node_path(path, i);
            watch(path);
        }
        sem_wait(&finished);
    }
    outstanding = 1;
    watch(PHASE);
    sem_wait(&finished);
    require(zoo_set(zk, PHASE, "", 0, -1) == ZOK, PHASE);
    sem_wait(&finished);
    snprintf(extra, sizeof extra, ",\"heap_bytes\":%lld", live_heap() - before);
    return WATCHES;
}

static int failover(void) {
    long long longest = 0, last_answer = 0;
    char phase[] = "before";
    for (int answers = 0; strcmp(phase, "before") == 0;) {
        int length = sizeof phase - 1;
        if (zoo_get(zk, PHASE, 0, phase, &length, NULL) != ZOK) continue;
        long long now = nanos(CLOCK_MONOTONIC);
        if (++answers > FAILOVER_WARM_UP_READS && now - last_answer > longest)
            longest = now - last_answer;
        last_answer = now;
    }
    require(strcmp(phase, "after.") == 0, PHASE);
    snprintf(extra, sizeof extra, ",\"pause_ns\":%lld", longest);
    return 1;
}

/* Does one batch, and returns how many operations that was. */
typedef int batch_fn(void);

static batch_fn *find_batch(const char *pattern) {
    static const struct {
        const char *pattern;
        batch_fn *batch;
    } batches[] = {
        {"pipelined", pipelined}, {"writes", writes},   {"tasks", tasks},
        {"serial", serial},       {"large", large},     {"children", children},
        {"watches", watches},     {"failover", failover},
    };
    for (size_t i = 0; i < sizeof batches / sizeof *batches; i++)
        if (strcmp(batches[i].pattern, pattern) == 0) return batches[i].batch;
    return NULL;
}

static void on_state(zhandle_t *handle, int type, int state, const char *path, void *connected) {
    if (state == ZOO_CONNECTED_STATE) sem_post(connected);
}

int main(int argc, char **argv) {
    batch_fn *batch = argc == 3 ? find_batch(argv[1]) : NULL;
    if (!batch) {
        fprintf(stderr, "usage: %s PATTERN SERVERS\n", argv[0]);
        return 2;
    }
    for (int i = 0; i < NODES; i++) {
        node_path(paths[i], i);
        memset(values[i], '.', SMALL_SIZE);
        memcpy(values[i], paths[i], strlen(paths[i]));
    }
    static sem_t connected;
    sem_init(&connected, 0, 0);
    sem_init(&finished, 0, 0);
    zoo_set_debug_level((ZooLogLevel)0);
    zk = zookeeper_init(argv[2], on_state, SESSION_TIMEOUT_MS, NULL, &connected, 0);
    require(zk != NULL, argv[2]);
    sem_wait(&connected);
    /* By default it looks its servers up again on every turn of its loop. */
    require(zoo_set_servers_resolution_delay(zk, -1) == ZOK, "the resolution delay");

    for (long long millis; scanf("%lld", &millis) == 1;) {
        long long operations = 0, wall;
        long long cpu = nanos(CLOCK_PROCESS_CPUTIME_ID), started = nanos(CLOCK_MONOTONIC);
        do {
            operations += batch();
            wall = nanos(CLOCK_MONOTONIC) - started;
        } while (wall < millis * 1000000);
        printf("{\"operations\":%lld,\"wall_ns\":%lld,\"cpu_ns\":%lld%s}\n", operations, wall,
               nanos(CLOCK_PROCESS_CPUTIME_ID) - cpu, extra);
        fflush(stdout);
    }
    return 0;
}
