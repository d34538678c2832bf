/* The default format: a JSON object for each change, as a line or as a message for a broker. */
#include "json.h"

static enum wc_status
put(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    return (encoder->choice.as_messages ? json_put_messages : json_put_line)(encoder, change, out);
}

const struct format json_format = {
    .name = "json",
    .marks = {"{\"op\":\"begin\"", "{\"op\":\"commit\"", "{\"op\":\"message\",\"lsn\""},
    .makes_messages = true,
    .lists_unchanged = true,
    .says_cascades = true,
    .prepare = json_prepare,
    .put = put,
};
