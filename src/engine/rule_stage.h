/* In the workers: puts each change under its table's rules, just before the format gets it. */
#ifndef WALCAP_ENGINE_RULE_STAGE_H
#define WALCAP_ENGINE_RULE_STAGE_H

#include "format/format.h"
#include "model/rules/ruler.h"

struct stage_outcome {
    uint64_t filtered;   /* changes that --where has left out */
    uint32_t reload_oid; /* after a failure, the table whose reload would get past it; or 0 */
};

/* Zero it. */
struct rule_stage {
    struct stage_outcome outcome; /* since the caller last zeroed it */
    struct ruler ruler;
    struct wc_buf shapes;
    struct wc_buf completed; /* a row */
};

/* Calls the format's put with what is left of the change, if anything. Fails as that does. */
WC_MUST_CHECK enum wc_status rule_stage_put(struct rule_stage *stage, struct encoder *encoder,
                                            const struct change *change, struct wc_buf *out);

void rule_stage_release(struct rule_stage *stage);

#endif
