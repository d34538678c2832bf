/* Completes a command's rules by those that its node remembers, and has them checked. */
#ifndef WALCAP_ENGINE_RULES_MEMORY_H
#define WALCAP_ENGINE_RULES_MEMORY_H

#include "engine/rule_note.h"

/* Completes settings->rules from the note, and then calls rules_check. Only the first call does. */
WC_MUST_CHECK enum wc_status rules_load(const struct settings *settings, struct rule_home home,
                                        struct wc_error *err);

/*
 * The same for verify, by the notes of all nodes that read that source if node is -1. Fails unless
 * they have the same rules, and the flags ask for no others.
 */
WC_MUST_CHECK enum wc_status rules_load_as_stored(const struct settings *settings,
                                                  struct rule_home home, struct wc_error *err);

/* As rules_load, on a connection of rules_open_home. */
WC_MUST_CHECK enum wc_status rules_load_for(const struct settings *settings,
                                            const struct source_id *source_id,
                                            struct wc_error *err);

#endif
