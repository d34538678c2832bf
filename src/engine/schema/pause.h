/* Lets another thread stop a stream of transactions between two of them, at a chosen position. */
#ifndef WALCAP_ENGINE_SCHEMA_PAUSE_H
#define WALCAP_ENGINE_SCHEMA_PAUSE_H

#include <stdbool.h>
#include <stdint.h>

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

/* For the stream's thread. */

/* Whether it must stop now that it has passed on all commits up to lsn. alters is of the next one.
 */
bool pause_is_due(struct pause *pause, uint64_t lsn, bool alters);

/* Once all that came before is committed: returns when it may go on. */
void pause_hold(struct pause *pause);

#endif
