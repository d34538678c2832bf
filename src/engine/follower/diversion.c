#include "diversion.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/position.h"
#include "base/signals.h"
#include "engine/schema/lookup.h"

struct diversion {
    pthread_mutex_t lock; /* for changes of the phase */
    pthread_cond_t changed;
    _Atomic enum diversion_phase phase;

    /* These change only while the stream is held. */
    struct lookup oids;
    struct snapshot snapshot;
    bool is_stale;
    unsigned round;
};

struct diversion *
diversion_new(void)
{
    struct diversion *self = wc_alloc(sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self;
}

void
diversion_free(struct diversion *self)
{
    lookup_release(&self->oids, false);
    snapshot_release(&self->snapshot);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

enum diversion_phase
diversion_phase(const struct diversion *self)
{
    return self->phase;
}

unsigned
diversion_round(const struct diversion *self)
{
    return self->round;
}

static void
choose(struct diversion *self, const struct string_list *oids, enum diversion_phase phase)
{
    self->is_stale = phase == DIVERSION_DROPPING || self->phase == DIVERSION_DROPPING;
    lookup_release(&self->oids, false);
    for (size_t i = 0; i < oids->count; i++)
        *lookup_at(&self->oids, oids->items[i]) = self;
    self->phase = phase;
}

void
diversion_start_stale(struct diversion *self, const struct string_list *oids)
{
    if (oids->count > 0)
        choose(self, oids, DIVERSION_DROPPING);
}

void
diversion_aim(struct diversion *self, const struct string_list *oids, struct snapshot *snapshot)
{
    snapshot_release(&self->snapshot);
    self->snapshot = *snapshot;
    *snapshot = (struct snapshot){0};
    self->round++;
    choose(self, oids, DIVERSION_AIMED);
}

bool
diversion_has(const struct diversion *self, const struct table_def *table)
{
    bool has = lookup_get(&self->oids, number_text(table->oid).text);
    for (size_t i = 0; i < table->ancestor_count && !has; i++)
        has = lookup_get(&self->oids, number_text(table->ancestors[i].oid).text);
    return has;
}

bool
diversion_start_writing(struct diversion *self)
{
    if (self->phase == DIVERSION_AIMED)
        self->phase = DIVERSION_WRITING;
    return self->phase == DIVERSION_WRITING;
}

/* With the lock. */
static void
end(struct diversion *self, bool is_written)
{
    if (self->phase == DIVERSION_AIMED || self->phase == DIVERSION_WRITING)
        self->phase = is_written || !self->is_stale ? DIVERSION_JOINING : DIVERSION_DROPPING;
    pthread_cond_broadcast(&self->changed);
}

void
diversion_end(struct diversion *self, bool is_written)
{
    pthread_mutex_lock(&self->lock);
    end(self, is_written);
    pthread_mutex_unlock(&self->lock);
    /* An idle stream looks only when it wakes. */
    signals_wake();
}

void
diversion_meet_ddl(struct diversion *self)
{
    pthread_mutex_lock(&self->lock);
    while (self->phase == DIVERSION_WRITING)
        pthread_cond_wait(&self->changed, &self->lock);
    end(self, false);
    pthread_mutex_unlock(&self->lock);
}

enum row_fate
diversion_judge(const struct diversion *self, const struct table_def *table,
                const struct transaction *transaction)
{
    enum diversion_phase phase = self->phase;
    if (phase == DIVERSION_NONE || !diversion_has(self, table))
        return ROW_APPLIED;
    if (phase == DIVERSION_DROPPING)
        return ROW_DROPPED;
    if (!snapshot_sees(&self->snapshot, transaction->xid, transaction->lsn))
        return ROW_KEPT;
    return self->is_stale ? ROW_DROPPED : ROW_APPLIED;
}

void
diversion_joined(struct diversion *self)
{
    self->phase = DIVERSION_NONE;
}
