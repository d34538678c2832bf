/*
 * The fuzz targets. Each returns whether its input was accepted, and aborts when a parser breaks
 * a promise of its header. tools/fuzz runs them, and the unit tests replay findings/TARGET-*.
 */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "walfmt/version.h"

/* A version byte, then a record whose CRC is not checked. */
bool fuzz_record(struct wc_bytes input);

/* A count of columns, a byte of storage for each, then a WAL tuple. */
bool fuzz_tuple(struct wc_bytes input);

/*
 * A version byte, a type, then a value. A type is a byte for wf_decoder_at; a container's is
 * followed by its element's type, or by a count of fields and their types.
 */
bool fuzz_datum(struct wc_bytes input);

/* Takes the input's next byte, or 0 at its end. */
uint8_t fuzz_byte(struct wc_bytes *input);

const struct wf_version *fuzz_version(uint8_t byte);

/* Reads both ends of bytes, so that the sanitizer sees a range that is out of bounds. */
void fuzz_touch(struct wc_bytes bytes);

void fuzz_require(bool promise);

#endif
