/*
 * A fuzz target is NAME.c here, and a line in meson.build. It returns whether its input was
 * accepted, and aborts when a parser breaks a promise of its header:
 *
 *     FUZZ_TARGET(name)
 *     {
 *         return parse(input) == WC_OK;
 *     }
 *
 * Sound inputs to start from are in samples/NAME. tools/fuzz runs the targets. The unit tests
 * replay findings/NAME-*, and each sample whole, cut short and damaged.
 */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "walfmt/version.h"

struct fuzz_target {
    const char *name;
    bool (*run)(struct wc_bytes input);
    struct fuzz_target *next;
};

/* Those that are linked in. */
extern struct fuzz_target *fuzz_targets;

#define FUZZ_TARGET(name)                                                                          \
    bool fuzz_##name(struct wc_bytes input);                                                       \
    __attribute__((constructor)) static void register_##name##_target(void)                        \
    {                                                                                              \
        static struct fuzz_target target = {#name, fuzz_##name, NULL};                             \
        target.next = fuzz_targets;                                                                \
        fuzz_targets = &target;                                                                    \
    }                                                                                              \
    bool fuzz_##name(struct wc_bytes input)

/* The search for seeds tries each decoder with this one. */
bool fuzz_datum(struct wc_bytes input);

/* Takes the input's next byte, or 0 at its end. */
uint8_t fuzz_byte(struct wc_bytes *input);

const struct wf_version *fuzz_version(uint8_t byte);

/* Reads both ends of bytes, so that the sanitizer sees a range that is out of bounds. */
void fuzz_touch(struct wc_bytes bytes);

void fuzz_require(bool promise);

#endif
