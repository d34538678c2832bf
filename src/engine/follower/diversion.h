/*
 * What the stream does with the rows of tables that the follower resyncs. Those that the resync's
 * snapshot does not see are kept aside, and join the stream once the target has the snapshot's.
 */
#ifndef WALCAP_ENGINE_FOLLOWER_DIVERSION_H
#define WALCAP_ENGINE_FOLLOWER_DIVERSION_H

#include "base/string_list.h"
#include "model/definition.h"
#include "postgres/snapshot.h"
#include "walcap/change.h"

enum diversion_phase {
    DIVERSION_NONE,
    DIVERSION_DROPPING, /* the tables lack changes already, and no snapshot is taken yet */
    DIVERSION_AIMED,    /* the stream has yet to pass the snapshot */
    DIVERSION_WRITING,
    DIVERSION_JOINING,
};

struct diversion;

struct diversion *diversion_new(void);
void diversion_free(struct diversion *self);
enum diversion_phase diversion_phase(const struct diversion *self);

/* Before the stream's first row: the tables with these OIDs, and their partitions, lack changes. */
void diversion_start_stale(struct diversion *self, const struct string_list *oids);

/* From the start or an aim until the next aim. */
bool diversion_has(const struct diversion *self, const struct table_def *table);

/* For the follower. The first two need the stream held. This one takes over snapshot. */
void diversion_aim(struct diversion *self, const struct string_list *oids,
                   struct snapshot *snapshot);

/* False if DDL on one of the tables has come since the aim, which ends that try. */
bool diversion_start_writing(struct diversion *self);

/* Tables that lacked no change take their rows again, also if the resync has failed. */
void diversion_end(struct diversion *self, bool is_written);

/* For the stream's thread. */

enum row_fate { ROW_APPLIED, ROW_DROPPED, ROW_KEPT };

enum row_fate diversion_judge(const struct diversion *self, const struct table_def *table,
                              const struct transaction *transaction);

/* Before DDL on one of the tables, which cannot overtake kept rows. Waits while they are written.
 */
void diversion_meet_ddl(struct diversion *self);

/* Counts the aims. Rows that were kept under an earlier one are void. */
unsigned diversion_round(const struct diversion *self);

/* In DIVERSION_JOINING, once the kept rows are on their way. */
void diversion_joined(struct diversion *self);

#endif
