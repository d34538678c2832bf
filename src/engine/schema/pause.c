#include "pause.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/signals.h"

enum state { FLOWING, ANNOUNCED, ASKED, HELD };

struct pause {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic enum state state; /* read without the lock only to see that it is FLOWING */
    uint64_t lsn;
};

struct pause *
pause_new(void)
{
    struct pause *pause = wc_alloc(sizeof *pause);
    pthread_mutex_init(&pause->lock, NULL);
    pthread_cond_init(&pause->changed, NULL);
    return pause;
}

void
pause_free(struct pause *pause)
{
    pthread_cond_destroy(&pause->changed);
    pthread_mutex_destroy(&pause->lock);
    free(pause);
}

static void
enter(struct pause *pause, enum state state)
{
    pthread_mutex_lock(&pause->lock);
    pause->state = state;
    pthread_cond_broadcast(&pause->changed);
    pthread_mutex_unlock(&pause->lock);
}

void
pause_announce(struct pause *pause)
{
    enter(pause, ANNOUNCED);
}

void
pause_release(struct pause *pause)
{
    enter(pause, FLOWING);
}

bool
pause_await(struct pause *pause, uint64_t lsn, int64_t patience_ms)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    int64_t nanos = deadline.tv_nsec + patience_ms * 1000000;
    deadline = (struct timespec){deadline.tv_sec + nanos / 1000000000, nanos % 1000000000};
    pthread_mutex_lock(&pause->lock);
    if (pause->state != HELD)
        pause->state = ASKED;
    pause->lsn = lsn;
    pthread_cond_broadcast(&pause->changed);
    /* An idle stream looks only when it wakes. */
    signals_wake();
    while (pause->state != HELD &&
           pthread_cond_timedwait(&pause->changed, &pause->lock, &deadline) == 0)
        continue;
    bool is_held = pause->state == HELD;
    pthread_mutex_unlock(&pause->lock);
    return is_held;
}

bool
pause_is_due(struct pause *pause, uint64_t lsn, bool alters)
{
    if (pause->state == FLOWING)
        return false;
    pthread_mutex_lock(&pause->lock);
    while (pause->state == ANNOUNCED && alters)
        pthread_cond_wait(&pause->changed, &pause->lock);
    bool is_due = pause->state == ASKED && lsn >= pause->lsn;
    pthread_mutex_unlock(&pause->lock);
    return is_due;
}

void
pause_hold(struct pause *pause)
{
    pthread_mutex_lock(&pause->lock);
    if (pause->state == ASKED)
        pause->state = HELD;
    pthread_cond_broadcast(&pause->changed);
    while (pause->state == HELD)
        pthread_cond_wait(&pause->changed, &pause->lock);
    pthread_mutex_unlock(&pause->lock);
}
