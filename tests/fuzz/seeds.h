/* Finds inputs for the fuzz targets in a segment that a server wrote. */
#ifndef TESTS_FUZZ_SEEDS_H
#define TESTS_FUZZ_SEEDS_H

#include "walfmt/record.h"

typedef void (*fuzz_record_fn)(void *context, const struct wf_record *record);

/* kind is TARGET/NAME. Inputs of one kind are much alike, so that one of them will do. */
typedef void (*fuzz_seed_fn)(void *context, const char *kind, struct wc_bytes input);

/* Both are false unless the segment is sound to its end, or to a WAL switch. */
bool fuzz_read_segment(struct wc_bytes segment, fuzz_record_fn found, void *context);
bool fuzz_find_seeds(struct wc_bytes segment, fuzz_seed_fn found, void *context);

#endif
