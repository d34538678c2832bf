/* Lets another thread stop a stream of transactions between two of them, at a chosen position. */
#ifndef WALCAP_ENGINE_FOLLOWER_PAUSE_H
#define WALCAP_ENGINE_FOLLOWER_PAUSE_H

#include "postgres/snapshot.h"
#include "walcap/change.h"

struct pause;

struct pause *pause_new(void);
void pause_free(struct pause *pause);

/* For the other thread. Each of the first two must be followed by pause_release. */

/* Keeps back any transaction with DDL, until the position is known. */
void pause_announce(struct pause *pause);

/* Asks for the stream to stop once it has all commits up to lsn. Returns whether it has, by then.
 */
bool pause_await(struct pause *pause, uint64_t lsn, int64_t patience_ms);

void pause_release(struct pause *pause);

/*
 * Lets a stream that is held go on to lsn, for pause_await. With a snapshot, which is borrowed
 * until the next move or release, it stops before then at a change that the snapshot does not see.
 * If is_strict is false it does not stop there, but notes any change that the snapshot does see.
 */
void pause_move(struct pause *pause, uint64_t lsn, const struct snapshot *snapshot, bool is_strict);

/* These three are for a stream that is held. Whether such a change has come since the last move: */
bool pause_has_met_seen(const struct pause *pause);

/* Whether the snapshot lacks a change that has come, as one whose commit waits for a standby. */
bool pause_is_past(const struct pause *pause, const struct snapshot *snapshot);

/* The commit of the last change that has come, including one that waits; 0 for none. */
uint64_t pause_last_change(const struct pause *pause);

/* For the stream's thread. */

/* Once for each transaction that has a change, before pause_is_due is asked of it. */
void pause_note_change(struct pause *pause, const struct transaction *transaction);

/*
 * Whether it must stop now that it has passed on all commits up to lsn. next is the transaction
 * that waits, if that has a change, and alters says that it has DDL.
 */
bool pause_is_due(struct pause *pause, uint64_t lsn, const struct transaction *next, bool alters);

/* Once all that came before is committed: returns when it is to ask pause_is_due again. */
void pause_hold(struct pause *pause);

#endif
